"""OpenTelemetry spans to runs and back. Pure translation: nothing here needs the SDK."""

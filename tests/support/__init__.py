"""What the tests share: a project folder to run real programs in, and the mock model."""

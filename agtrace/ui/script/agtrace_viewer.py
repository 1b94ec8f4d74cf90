"""What Streamlit runs. It puts this folder on `sys.path`, so nothing else lives here."""

from agtrace.ui.app import main

main()

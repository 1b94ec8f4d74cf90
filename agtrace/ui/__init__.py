"""The Streamlit viewer. It presents what the library returns, and judges nothing itself."""

"""Values of the program as strict JSON that keeps their types, without pickle.

What JSON can say is stored as it is. Anything else is `{"$type": NAME, "value": ...}`.
"""

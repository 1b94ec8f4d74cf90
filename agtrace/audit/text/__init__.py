"""What values say: their words and facts however they are spelled, and which agent knew them."""

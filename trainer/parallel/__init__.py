"""The processes of one run, and the machine under them."""

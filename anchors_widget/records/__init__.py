"""The fields of the results, apart from the ways of showing and storing them."""

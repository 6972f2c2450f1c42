"""One module for each file format. Each turns its format into a `Table` of string cells."""

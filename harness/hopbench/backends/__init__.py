"""One adapter a framework. Importing an adapter does not import its framework."""

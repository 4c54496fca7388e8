"""The plain data that the other packages pass to each other. Import from the module that holds the word."""

"""Loading, validating and querying a user's victim under a query budget."""

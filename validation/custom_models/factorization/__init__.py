"""The check of a posterior that is written as a product of factors."""

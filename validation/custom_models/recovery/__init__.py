"""What a wrong formula should have been: the distribution that the model implies, and the pattern of the error."""

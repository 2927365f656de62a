"""Reads MCMC draws from objects and files, and matches them to a problem's variables. Does not import PyMC."""

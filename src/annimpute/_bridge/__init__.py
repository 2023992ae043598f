"""Calls between Python and R, in either direction."""

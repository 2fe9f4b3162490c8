"""Tools that know no model: compiling, hashing, packing and tables."""

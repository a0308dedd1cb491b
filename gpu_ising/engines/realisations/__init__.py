"""Many realisations of the disorder at once, one in each bit of a word."""

"""pandas' spellings, as windows of the library's."""

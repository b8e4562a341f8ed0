"""The executed course as web pages, for a room without a kernel or a network."""

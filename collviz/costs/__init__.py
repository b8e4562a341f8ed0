"""How long a collective takes: closed forms for algorithms, and models of libraries."""

"""One adapter for each library. Importing an adapter imports its library."""

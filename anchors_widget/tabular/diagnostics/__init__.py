"""The examples and warnings that go with a rule about a table."""

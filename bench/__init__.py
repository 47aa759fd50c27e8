"""The benchmark: mysql_cdc and its peers, side by side. docs/performance.md has the method."""

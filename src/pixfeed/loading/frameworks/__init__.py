"""What is particular to each framework. A framework is imported only when it is used."""

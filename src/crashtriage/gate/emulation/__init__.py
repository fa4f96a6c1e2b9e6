"""`audit --emulate`: runs a package's start-up code in Unicorn. Only `outcome` can be imported without that."""

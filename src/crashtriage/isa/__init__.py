"""Instructions: decoding them, the extensions that they need, the CPUs that have those, and the audit."""

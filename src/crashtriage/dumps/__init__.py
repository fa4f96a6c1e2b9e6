"""Reports that are not text: cores, minidumps, protobuf tombstones, and what is made of a stopped process."""

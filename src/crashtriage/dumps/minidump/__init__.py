"""The minidump format. Sources: minidumpapiset.h, and the extensions of Breakpad and Crashpad."""

"""The few facts that are taken from a process's memory.

That memory holds its user's secrets. So each reader here checks that it has found the very structure that it looks
for, and no other part of crashtriage turns memory into text.
"""

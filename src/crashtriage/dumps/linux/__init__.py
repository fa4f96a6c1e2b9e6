"""A Linux process as the kernel describes it: in a core, under ptrace, and to qemu-user."""

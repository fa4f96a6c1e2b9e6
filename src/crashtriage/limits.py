"""How much of anything is read. docs/limits.md says what happens past each."""

MB = 1 << 20

LINE_BYTES = 64 * 1024
CUT_MARK = "[…cut…]"
STACK_FRAMES = 1024
REPORT_LINES = 1_000_000
REPORT_ITEMS = 256
LINES_AFTER_REPORT = 40
MAPPINGS = 70_000  # Linux allows a process 65,530 by default.
PROTOBUF_BYTES = 64 * MB
JSON_REPORT_BYTES = 64 * MB
STORED_JSON_BYTES = 128 * MB
BASELINE_BYTES = 512 * MB
AUDITED_FOR_CRASH_BYTES = 400 * MB
GROUP_SOURCES = 1000
ARCHIVE_DEPTH = 3
ARCHIVE_MEMBERS = 100_000
UNPACKED_BYTES = 1024 * MB
NESTED_ARCHIVE_BYTES = 256 * MB
COMPRESSION_RATIO = 500
RATIO_FREE_BYTES = 64 * MB
SYMBOL_CHARACTERS = 16 * 1024
SOURCE_BYTES = 16 * MB
TRACED_FUNCTION_BYTES = 128 * 1024
HINTED_FUNCTION_BYTES = 1 * MB
PACKED_DUMP_BYTES = 64 * 1024 * MB
DUMP_THREADS = 10_000
DUMP_MODULES = 10_000
DUMP_RECORD_BYTES = 16 * MB
UNWOUND_FRAMES = 600_000
STACK_SCANS = 10_000
RUN_CRASHES = 200
DOWNLOAD_BYTES = 4096 * MB
DOWNLOAD_WAIT_SECONDS = 15
DOWNLOAD_BYTES_A_SECOND = 50_000
DOWNLOAD_SECONDS = 900


def unpacking_refusal(unpacked: int, packed: int, most: int = UNPACKED_BYTES) -> str | None:
    """Why data that grows from `packed` to `unpacked` bytes is refused, if it is."""
    if unpacked > most:
        return f"it unpacks to more than the limit of {most // MB} MB"
    if unpacked > RATIO_FREE_BYTES and unpacked > packed * COMPRESSION_RATIO:
        return f"it unpacks to more than the limit of {COMPRESSION_RATIO} times its size"
    return None

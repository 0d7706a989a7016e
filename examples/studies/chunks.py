"""chunks.py KIBIBYTES CHUNK_BYTES: hashes a buffer piece by piece. It needs no GPU."""

import hashlib
import sys
import time

size, chunk = int(sys.argv[1]) << 10, int(sys.argv[2])
data, digest = memoryview(bytes(range(256)) * (size // 256)), hashlib.sha256()
began = time.perf_counter()
for start in range(0, size, chunk):
    digest.update(data[start : start + chunk])
print(f"sha256 {digest.hexdigest()}\n{size / (time.perf_counter() - began) / 1e6:.1f} MB/s")

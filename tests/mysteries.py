"""The bugs of each mystery, in the order in which they show, each with the edit that mends it."""

from typing import NamedTuple

from answers import edited

from cudalab.catalog import find_lab


class Bug(NamedTuple):
    # The lab that teaches it, and how a check fails while it is the first that is left.
    lab: str
    outcome: str
    # As "rule" or "rule/topic".
    finding: str
    # Hunks, as in classroom/answers/edits.txt.
    fix: str


BUGS = {
    "lab26": [
        Bug("lab5", "slow", "pageable-copy", """
-self.pages = np.zeros(
+self.pages = cuda.pagelocked_zeros(
"""),
        Bug("lab8", "wrong", "host-race/read", """
-        self.copied[slot].record(self.stream)
         clean(self.ink, self.scan, self.paper, block=BLOCK, stream=self.stream)
         self.ink.get_async(self.stream, self.pages[number])
+        self.copied[slot].record(self.stream)
"""),
    ],
    "lab27": [
        Bug("lab1", "hang", "stale-poll", """
-opening_rate(const int *feed)
+opening_rate(const volatile int *feed)
"""),
        Bug("lab10", "slow", "default-stream", """
-memset_d32(self.sectors.gpudata, 0, SECTORS)
+memset_d32_async(self.sectors.gpudata, 0, SECTORS, self.stream)
"""),
        Bug("lab3", "wrong", "unrecorded-event", """
-        for source in sources:
-            self.stream.wait_for_event(source.done)
-
+
     def start(self, *arguments):
+        for source in self.sources:
+            self.stream.wait_for_event(source.done)
"""),
    ],
    "lab28": [
        Bug("lab2", "hang", "wait-cycle", """
-self.stop.set(np.ones(1, np.int32))
+self.stop.set_async(np.ones(1, np.int32), self.transfer)
"""),
        Bug("lab3", "wrong", "unrecorded-event", """
-        self.swept.record(self.compute)
-
+
     def spectrum
@@
+        self.swept.record(self.compute)
         self.transfer.wait_for_event(self.swept)
"""),
        Bug("lab4", "slow", "idle-gpu", """
         self.swept = cuda.Event()
+        self.arrived = [cuda.Event() for _ in samples]
@@
         power.get_async(self.transfer, self.spectra[band])
+        self.arrived[band].record(self.transfer)
@@
-        self.transfer.synchronize()
+        self.arrived[band].synchronize()
@@
         receiver.request(band)
+    for band in bands:
"""),
    ],
    "lab29": [
        Bug("lab14", "error", "late-error", """
-int(documents.max())
+int(documents.max()) + 1
"""),
        Bug("lab11", "wrong", "stream-race/non-blocking", """
         index = self.index
+        self.stream.wait_for_event(cuda.Event().record())
"""),
        Bug("lab7", "ok", "unsynced-timer", """
+        self.stream.synchronize()
         began = time.perf_counter()
"""),
    ],
    "lab30": [
        Bug("lab15", "error", "no-context", """
-        self.context.push()
         return self
-
+
@@
         self.worker.shutdown()
-        self.context.pop()
@@
-submit(self._match_all, batches)
+submit(self._in_context, batches)
+
+    def _in_context(self, batches):
+        self.context.push()
+        try:
+            return self._match_all(batches)
+        finally:
+            self.context.pop()
"""),
        Bug("lab12", "slow", "hidden-sync/free", """
         self.reads = gpuarray.empty(BATCH, np.int32)
+        self.agrees = gpuarray.empty(BATCH, np.int32)
@@
-        agrees = gpuarray.empty(BATCH, np.int32)
+        agrees = self.agrees
"""),
        Bug("lab9", "wrong", "host-race/write", """
         self.staging = cuda.pagelocked_empty(BATCH, np.int32)
+        self.uploaded = cuda.Event()
@@
+        self.uploaded.synchronize()
         self.staging[:] = bases
         self.reads.set_async(self.staging, self.stream)
+        self.uploaded.record(self.stream)
"""),
    ],
    "lab31": [
        Bug("lab18", "hang", "wait-cycle/residency", """
-struct Totals {
-    int brightest, blocks;
-};
+__global__ void find_brightest(int *brightest, const int *flat) {
+    atomicMax(brightest, flat[blockIdx.x * blockDim.x + threadIdx.x]);
+}
@@
-const int *flat, Totals *totals) {
+const int *flat, const int *brightest) {
@@
-    atomicMax(&totals->brightest, flat[i]);
-    __syncthreads();
-    if (threadIdx.x == 0) {
-        __threadfence();
-        atomicAdd(&totals->blocks, 1);
-        while (*(volatile int *)&totals->blocks < gridDim.x) __nanosleep(200);
-        __threadfence();
-    }
-    __syncthreads();
-    gains[i] = 256 * totals->brightest / flat[i];
+    gains[i] = 256 * *brightest / flat[i];
@@
+find_brightest = module.get_function("find_brightest")
 make_gains = module.get_function("make_gains")
@@
-    totals = gpuarray.to_gpu(np.zeros(2, np.int32))
+    brightest = gpuarray.to_gpu(np.zeros(1, np.int32))
@@
-    make_gains(gains, flat, totals, **shape)
+    find_brightest(brightest, flat, **shape)
+    make_gains(gains, flat, brightest, **shape)
"""),
        Bug("lab17", "hang", "wait-cycle/gil", """
-to_gpu_async(pixels, stream=self.front)
+to_gpu_async(pixels, allocator=self.pool.allocate, stream=self.front)
"""),
        Bug("lab13", "wrong", "stream-race/pool", """
         self.pool = DeviceMemoryPool()
+        self.in_use = []
@@
         even = gpuarray.empty(WIDTH, np.int32, allocator=self.pool.allocate)
+        self.in_use.append(even)
@@
         self.back.synchronize()
+        self.in_use.clear()
"""),
    ],
}  # fmt: skip


def mended(lab, bugs):
    """The starter's text, with these bugs gone."""
    text = find_lab(lab).exercise.starter.read_text()
    for bug in bugs:
        text = edited(text, bug.fix, f"{lab}: the fix from {bug.lab}")
    return text

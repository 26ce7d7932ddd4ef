/* A stand-in for libcuda.so.1, built to expose mistakes that a real driver forgives by luck.
 *
 * - Device addresses fault when the host touches them.
 * - Queued work runs as late as it may: when something waits for it.
 * - Calls fail without a current context, or with a handle from another one.
 * - Only the versioned symbols exist.
 * - Any call can be made to fail: see standin_fail.
 *
 * With -include cuda.h, the compiler compares each function with NVIDIA's declaration. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "standin.h"

#define DEVICES 3

typedef struct work {
	struct work *next;
	CUstream stream;
	uint64_t number;
	char *to;
	const char *from; /* NULL: set to value */
	unsigned char value;
	size_t size;
} work;

struct CUstream_st { CUcontext context; };
struct CUevent_st { CUcontext context; CUstream stream; uint64_t after; };

struct CUctx_st {
	int holders;
	CUresult failure; /* of queued work; it sticks */
	struct CUstream_st default_stream;
	work *queue;
};

enum kind { DEVICE, POOLED, MANAGED, PINNED, REGISTERED };

typedef struct allocation {
	struct allocation *next;
	enum kind kind;
	CUcontext context;
	char *address, *bytes; /* they differ for device memory */
	size_t size, hole, hole_size;
} allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int initialized;
static struct CUctx_st contexts[DEVICES];
static allocation *allocations;
static uint64_t work_queued;
static __thread CUcontext stack[16];
static __thread int stack_depth;

static struct { const char *name; long value; } counters[64];
static struct { char call[64]; long skip; CUresult result; } fault;

static long *counter(const char *name) {
	int i = 0;
	while (counters[i].name && strcmp(counters[i].name, name) != 0) i++;
	if (!counters[i].name) counters[i].name = strdup(name);
	return &counters[i].value;
}

/* Returns how often a function was called, or one of: "handles" (streams, events and holds on
 * contexts), "queued" (unfinished work), "registered" (bytes), "unpinned" (queued copies that a
 * real driver could not have overlapped) and "faults" (failures injected). */
long standin_count(const char *name) {
	pthread_mutex_lock(&lock);
	long value = *counter(name);
	pthread_mutex_unlock(&lock);
	return value;
}

/* Makes one call fail, after skip others of that name. "*" is any function, and "work" is queued
 * work, whose failure sticks to its context. Clears earlier faults; "" does only that. */
void standin_fail(const char *call, long skip, int result) {
	pthread_mutex_lock(&lock);
	snprintf(fault.call, sizeof fault.call, "%s", call);
	fault.skip = skip;
	fault.result = (CUresult)result;
	for (int i = 0; i < DEVICES; i++) contexts[i].failure = CUDA_SUCCESS;
	pthread_mutex_unlock(&lock);
}

/* CUDA_STANDIN_FAIL="call skip result" does the same for a child process. */
__attribute__((constructor)) static void fail_from_environment(void) {
	const char *setting = getenv("CUDA_STANDIN_FAIL");
	char call[64];
	long skip;
	int result;
	if (setting && sscanf(setting, "%63s %ld %d", call, &skip, &result) == 3) standin_fail(call, skip, result);
}

static CUresult injected(const char *call) {
	++*counter(call);
	int matches = strcmp(fault.call, call) == 0 || (fault.call[0] == '*' && call[0] == 'c');
	if (!matches || fault.skip-- != 0) return CUDA_SUCCESS;
	++*counter("faults");
	return fault.result;
}

static CUcontext current(void) { return stack_depth ? stack[stack_depth - 1] : NULL; }

static CUresult usable(void) {
	if (!current()) return CUDA_ERROR_INVALID_CONTEXT;
	return current()->holders ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static void unlock(int *unused) {
	(void)unused;
	pthread_mutex_unlock(&lock);
}

#define REQUIRE(condition, failure) if (!(condition)) return failure
#define TRY(call) do { CUresult result_ = (call); REQUIRE(result_ == CUDA_SUCCESS, result_); } while (0)
#define LOCK() __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)
#define ENTER() LOCK(); TRY(injected(__func__)); REQUIRE(initialized, CUDA_ERROR_NOT_INITIALIZED)
#define ENTER_CONTEXT() ENTER(); TRY(usable())
/* A call that releases something does so even when it fails, so that leaks are the caller's. */
#define RELEASED() injected(__func__)

static void finish(CUcontext context, CUstream stream, uint64_t upto) {
	for (work **link = &context->queue, *w; (w = *link);) {
		if ((stream && w->stream != stream) || w->number > upto) {
			link = &w->next;
			continue;
		}
		if (!context->failure) context->failure = injected("work");
		if (!context->failure && w->from) memcpy(w->to, w->from, w->size);
		if (!context->failure && !w->from) memset(w->to, w->value, w->size);
		*link = w->next;
		free(w);
		--*counter("queued");
	}
}

static CUstream resolve(CUstream stream) {
	if ((uintptr_t)stream > 2) return stream;
	current()->default_stream.context = current();
	return &current()->default_stream;
}

static CUresult enqueue(CUstream stream, work w) {
	TRY(current()->failure);
	w.stream = resolve(stream);
	REQUIRE(w.stream->context == current(), CUDA_ERROR_INVALID_HANDLE);
	w.number = ++work_queued;
	work **link = &current()->queue;
	while (*link) link = &(*link)->next;
	REQUIRE(*link = malloc(sizeof w), CUDA_ERROR_OUT_OF_MEMORY);
	**link = w;
	++*counter("queued");
	return CUDA_SUCCESS;
}

static int holds(const allocation *a, uintptr_t address) {
	size_t offset = address - (uintptr_t)a->address;
	return offset < a->size && offset - a->hole >= a->hole_size;
}

static allocation **find(uintptr_t address) {
	allocation **link = &allocations;
	while (*link && !holds(*link, address)) link = &(*link)->next;
	return link;
}

/* Returns where the bytes really are, or NULL if the range leaves its allocation. */
static char *locate(uintptr_t address, size_t size) {
	allocation *a = *find(address);
	if (!a) return (char *)address;
	size_t offset = address - (uintptr_t)a->address;
	return size <= a->size - offset ? a->bytes + offset : NULL;
}

static CUresult track(enum kind kind, char *address, char *bytes, size_t size) {
	allocation *a = malloc(sizeof *a);
	REQUIRE(a, CUDA_ERROR_OUT_OF_MEMORY);
	*a = (allocation){allocations, kind, current(), address, bytes, size, 0, 0};
	allocations = a;
	return CUDA_SUCCESS;
}

static CUresult allocate(enum kind kind, CUdeviceptr *out, size_t size) {
	REQUIRE(size, CUDA_ERROR_INVALID_VALUE);
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	char *address = kind > POOLED ? bytes : mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(bytes != MAP_FAILED && address != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
	*out = (uintptr_t)address;
	return track(kind, address, bytes, size);
}

/* A freed address stays reserved, and faults. */
static void forget(allocation **link) {
	allocation *a = *link;
	for (int i = 0; i < DEVICES; i++) finish(&contexts[i], NULL, UINT64_MAX);
	if (a->kind == REGISTERED) *counter("registered") -= (long)a->size;
	else mmap(a->bytes, a->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	*link = a->next;
	free(a);
}

static CUresult release(uintptr_t address, enum kind first, enum kind last) {
	TRY(usable());
	allocation **link = find(address), *a = *link;
	REQUIRE(a && (uintptr_t)a->address == address && a->kind >= first && a->kind <= last, CUDA_ERROR_INVALID_VALUE);
	forget(link);
	return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char **name) {
#define NAME(code, value) if (result == code) return *name = #code, CUDA_SUCCESS;
	RESULTS(NAME)
	*name = NULL;
	return CUDA_ERROR_INVALID_VALUE;
}

/* Devices. CUDA_VISIBLE_DEVICES may list single digits, and ends at the first invalid one. */

static int visible(int devices[DEVICES]) {
	const char *list = getenv("CUDA_VISIBLE_DEVICES");
	int n = 0;
	for (list = list ? list : "0,1,2"; n < DEVICES && *list >= '0' && *list < '0' + DEVICES;) {
		devices[n++] = *list++ - '0';
		list += *list == ',';
	}
	return n;
}

CUresult cuInit(unsigned flags) {
	LOCK();
	TRY(injected(__func__));
	REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
	REQUIRE(visible((int[DEVICES]){0}), CUDA_ERROR_NO_DEVICE);
	initialized = 1;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
	ENTER();
	*count = visible((int[DEVICES]){0});
	return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
	ENTER();
	REQUIRE(ordinal >= 0 && ordinal < visible((int[DEVICES]){0}), CUDA_ERROR_INVALID_DEVICE);
	*device = ordinal;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *id, CUdevice device) {
	ENTER();
	int devices[DEVICES];
	REQUIRE(device >= 0 && device < visible(devices), CUDA_ERROR_INVALID_DEVICE);
	for (int i = 0; i < 16; i++) id->bytes[i] = (char)(0xa0 + 16 * devices[device] + i);
	return CUDA_SUCCESS;
}

/* Contexts. The last release destroys a context's allocations and registrations. */

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
	ENTER();
	REQUIRE(device >= 0 && device < DEVICES, CUDA_ERROR_INVALID_DEVICE);
	*context = &contexts[device];
	contexts[device].holders++;
	++*counter("handles");
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
	LOCK();
	REQUIRE(device >= 0 && device < DEVICES && contexts[device].holders, CUDA_ERROR_INVALID_CONTEXT);
	--*counter("handles");
	if (--contexts[device].holders == 0)
		for (allocation **link = &allocations; *link;) {
			if ((*link)->context == &contexts[device]) forget(link);
			else link = &(*link)->next;
		}
	return RELEASED();
}

CUresult cuCtxGetCurrent(CUcontext *context) {
	ENTER();
	*context = current();
	return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
	ENTER();
	REQUIRE(context && stack_depth < 16, CUDA_ERROR_INVALID_CONTEXT);
	stack[stack_depth++] = context;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
	LOCK();
	REQUIRE(stack_depth, CUDA_ERROR_INVALID_CONTEXT);
	stack_depth--;
	if (context) *context = stack[stack_depth];
	return RELEASED();
}

CUresult cuCtxSynchronize(void) {
	ENTER_CONTEXT();
	finish(current(), NULL, UINT64_MAX);
	return current()->failure;
}

/* Streams and events. */

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
	ENTER_CONTEXT();
	REQUIRE(flags <= 1, CUDA_ERROR_INVALID_VALUE);
	REQUIRE(*stream = malloc(sizeof **stream), CUDA_ERROR_OUT_OF_MEMORY);
	(*stream)->context = current();
	++*counter("handles");
	return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
	ENTER();
	if ((uintptr_t)stream <= 2) TRY(usable());
	*context = resolve(stream)->context;
	return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
	ENTER_CONTEXT();
	REQUIRE(resolve(stream)->context == current(), CUDA_ERROR_INVALID_HANDLE);
	finish(current(), resolve(stream), UINT64_MAX);
	return current()->failure;
}

/* Unfinished work outlives its stream, as on a real device. */
CUresult cuStreamDestroy_v2(CUstream stream) {
	LOCK();
	TRY(usable());
	REQUIRE((uintptr_t)stream > 2 && stream->context == current(), CUDA_ERROR_INVALID_HANDLE);
	for (work *w = current()->queue; w; w = w->next)
		if (w->stream == stream) w->stream = NULL;
	free(stream);
	--*counter("handles");
	return RELEASED();
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
	ENTER_CONTEXT();
	REQUIRE(flags <= 3, CUDA_ERROR_INVALID_VALUE);
	REQUIRE(*event = calloc(1, sizeof **event), CUDA_ERROR_OUT_OF_MEMORY);
	(*event)->context = current();
	++*counter("handles");
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
	ENTER_CONTEXT();
	REQUIRE(event && event->context == resolve(stream)->context, CUDA_ERROR_INVALID_HANDLE);
	event->stream = resolve(stream);
	event->after = work_queued;
	return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
	ENTER_CONTEXT();
	REQUIRE(event, CUDA_ERROR_INVALID_HANDLE);
	finish(event->context, event->stream, event->after);
	return event->context->failure;
}

CUresult cuEventDestroy_v2(CUevent event) {
	LOCK();
	TRY(usable());
	REQUIRE(event, CUDA_ERROR_INVALID_HANDLE);
	free(event);
	--*counter("handles");
	return RELEASED();
}

/* Memory. */

CUresult cuPointerGetAttributes(unsigned n, CUpointer_attribute *asked, void **out, CUdeviceptr address) {
	ENTER();
	allocation *a = *find(address);
	for (unsigned i = 0; i < n; i++) switch ((int)asked[i]) {
		case CU_POINTER_ATTRIBUTE_CONTEXT:
			*(CUcontext *)out[i] = a && a->kind != POOLED ? a->context : NULL;
			break;
		case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
			*(unsigned *)out[i] = !a ? 0 : a->kind >= PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
			break;
		case CU_POINTER_ATTRIBUTE_IS_MANAGED:
			*(unsigned *)out[i] = a && a->kind == MANAGED;
			break;
		case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
			*(int *)out[i] = a ? (int)(a->context - contexts) : -2;
			break;
		case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
			*(CUdeviceptr *)out[i] = a ? (uintptr_t)a->address : 0;
			break;
		case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
			*(size_t *)out[i] = a ? a->size : 0;
			break;
		default:
			return CUDA_ERROR_INVALID_VALUE;
	}
	return CUDA_SUCCESS;
}

/* Leaves a part of an allocation only reserved, as cuMemUnmap does. */
void standin_unmap(CUdeviceptr address, size_t size) {
	LOCK();
	allocation *a = *find(address);
	a->hole = address - (uintptr_t)a->address;
	a->hole_size = size;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
	ENTER_CONTEXT();
	return allocate(DEVICE, address, size);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
	ENTER_CONTEXT();
	REQUIRE(resolve(stream)->context == current(), CUDA_ERROR_INVALID_HANDLE);
	return allocate(POOLED, address, size);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
	ENTER_CONTEXT();
	REQUIRE(flags == 1 || flags == 2, CUDA_ERROR_INVALID_VALUE);
	return allocate(MANAGED, address, size);
}

CUresult cuMemHostAlloc(void **p, size_t size, unsigned flags) {
	ENTER_CONTEXT();
	REQUIRE(flags < 8, CUDA_ERROR_INVALID_VALUE);
	CUdeviceptr address;
	TRY(allocate(PINNED, &address, size));
	*p = (void *)(uintptr_t)address;
	return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *p, size_t size, unsigned flags) {
	ENTER_CONTEXT();
	REQUIRE(p && size && flags < 16, CUDA_ERROR_INVALID_VALUE);
	REQUIRE(!*find((uintptr_t)p), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
	*counter("registered") += (long)size;
	return track(REGISTERED, p, p, size);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
	LOCK();
	TRY(release(address, DEVICE, MANAGED));
	return RELEASED();
}

CUresult cuMemFreeHost(void *p) {
	LOCK();
	TRY(release((uintptr_t)p, PINNED, PINNED));
	return RELEASED();
}

CUresult cuMemHostUnregister(void *p) {
	LOCK();
	TRY(release((uintptr_t)p, REGISTERED, REGISTERED));
	return RELEASED();
}

static CUresult start_copy(uintptr_t to, uintptr_t from, size_t size, CUstream stream) {
	work w = {.to = locate(to, size), .from = locate(from, size), .size = size};
	REQUIRE(w.to && w.from, CUDA_ERROR_INVALID_VALUE);
	return enqueue(stream, w);
}

static CUresult copy_now(uintptr_t to, uintptr_t from, size_t size) {
	TRY(start_copy(to, from, size, NULL));
	finish(current(), resolve(NULL), UINT64_MAX);
	return current()->failure;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
	ENTER_CONTEXT();
	if (!*find(to) || !*find(from)) ++*counter("unpinned");
	return start_copy(to, from, size, stream);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
	ENTER_CONTEXT();
	REQUIRE(*find(to), CUDA_ERROR_INVALID_VALUE);
	return copy_now(to, (uintptr_t)from, size);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
	ENTER_CONTEXT();
	REQUIRE(*find(from), CUDA_ERROR_INVALID_VALUE);
	return copy_now((uintptr_t)to, from, size);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
	ENTER_CONTEXT();
	REQUIRE(*find(to) && locate(to, size), CUDA_ERROR_INVALID_VALUE);
	return enqueue(stream, (work){.to = locate(to, size), .value = value, .size = size});
}

/* Device pointers, with a driver that is loaded only after the library has begun to write. */
#include "check.h"

#include <dlfcn.h>

#include "standin.h"

static void *driver;
#define CUDA(name, ...) EQUAL(((__typeof__(name) *)dlsym(driver, #name))(__VA_ARGS__), CUDA_SUCCESS)

enum { SIZE = 5 << 20 };

static char *device_payload(int task) {
	CUcontext context;
	CUdeviceptr address;
	CHECK((driver = dlopen("libcuda.so.1", RTLD_NOW)));
	CUDA(cuInit, 0);
	CUDA(cuDevicePrimaryCtxRetain, &context, 0);
	CUDA(cuCtxPushCurrent_v2, context);
	CUDA(cuMemAlloc_v2, &address, SIZE);
	CUDA(cuMemcpyHtoD_v2, address, payload(task, 0, SIZE), SIZE);
	return (char *)(uintptr_t)address;
}

static bool device_holds(const char *device, size_t n) {
	static char host[SIZE];
	CUDA(cuMemcpyDtoH_v2, host, (uintptr_t)device, n);
	return is_payload(host, 0, 0, n);
}

CASE(plain_transfers) {
	int sid = create("bw", 1, 2 << 20, NULL);
	PUT(sid, 0, 0, 10);
	char *source = device_payload(0), *target = device_payload(9);
	EQUAL(sion_fwrite(source + 10, 1, 10, sid), 10);
	PUT(sid, 0, 20, 10);
	EQUAL(sion_coll_fwrite(source + 30, SIZE - 30, 1, sid), 1);
	OK(sion_close(sid));
	CHECK(holds(0, SIZE));
	sid = reopen("br", NULL);
	EQUAL(sion_fread(target, 1, 30, sid), 30);
	EQUAL(sion_coll_fread(target + 30, SIZE - 30, 1, sid), 1);
	OK(sion_close(sid));
	CHECK(device_holds(target, SIZE));
}

CASE(keyed_transfers) {
	char *source = device_payload(0), *target = device_payload(9);
	int sid = create("bw,keyval", 1, 1 << 20, NULL);
	EQUAL(sion_fwrite_key(source, 7, 1, SIZE, sid), SIZE);
	OK(sion_close(sid));
	sid = reopen("br", NULL);
	EQUAL(sion_fread_key(target, 7, 1, SIZE, sid), SIZE);
	OK(sion_close(sid));
	CHECK(device_holds(target, SIZE));
}

CASE(queued_work_on_pinned_memory_finishes_first) {
	char *source = device_payload(0), *other = device_payload(9);
	void *pinned;
	CUDA(cuMemHostAlloc, &pinned, SIZE, 0);
	int sid = create("bw", 1, SIZE, NULL);
	CUDA(cuMemcpyAsync, (uintptr_t)pinned, (uintptr_t)source, SIZE, NULL);
	EQUAL(sion_fwrite(pinned, 1, SIZE, sid), SIZE);
	OK(sion_close(sid));
	CHECK(holds(0, SIZE));
	sid = reopen("br", NULL);
	CUDA(cuMemcpyAsync, (uintptr_t)pinned, (uintptr_t)other, SIZE, NULL);
	EQUAL(sion_fread(pinned, 1, SIZE, sid), SIZE);
	OK(sion_close(sid));
	CUDA(cuMemcpyAsync, (uintptr_t)other, (uintptr_t)pinned, SIZE, NULL);
	CHECK(device_holds(other, SIZE));
}

CASE(a_failed_copy_fails_the_close) {
	return_errors();
	setenv("CUDA_STANDIN_FAIL", "cuMemcpyAsync 0 214", 1);
	char *source = device_payload(0);
	int sid = create("bw", 1, SIZE, NULL);
	REFUSED(sion_fwrite(source, 1, SIZE, sid), 0, "ECC");
	REFUSED(sion_close(sid), 0, "ECC");
}

/* The MPI interface, on four ranks. */
#include "check.h"

static int open_files(const char *mode, int files, sion_int64 chunk_size, FILE **fp) {
	return sion_paropen_mpi(NAME, mode, &files, MPI_COMM_WORLD, &(MPI_Comm){MPI_COMM_WORLD}, &chunk_size, &(sion_int32){BLOCK}, &(int){0}, fp, NULL);
}

CASE(open_fills_its_arguments) {
	int files = 2, task = -1;
	sion_int64 size = 300 + 256 * rank;
	sion_int32 block = BLOCK;
	MPI_Comm local = MPI_COMM_NULL;
	char *path;
	int sid = sion_paropen_mpi(NAME, "bw", &files, MPI_COMM_WORLD, &local, &size, &block, &task, NULL, &path);
	CHECK(task == rank && size == 300 + 256 * rank && files == 2);
	CHECK(!strcmp(path, rank < 2 ? NAME : NAME ".000001"));
	free(path);
	EQUAL(sion_get_filenumber(sid), rank / 2);
	EQUAL(sion_is_serial_opened(sid), 0);
	PUT(sid, rank, 0, 300);
	REFUSED(sion_close(sid), 0, "parallel open");
	OK(sion_parclose_mpi(sid));

	files = task = size = block = -1;
	sid = sion_paropen_mpi(NAME, "br", &files, MPI_COMM_WORLD, &local, &size, &block, &task, NULL, NULL);
	CHECK(task == rank && size == 512 + 256 * rank && files == 2 && block == BLOCK);
	EQUAL(sion_get_number_of_files(sid), 2);
	REFUSED(sion_seek(sid, rank ^ 1, 0, 0), 0, "cannot go to task");
	OK(sion_seek(sid, SION_CURRENT_RANK, 0, 100));
	GET(sid, rank, 100, 200);
	EQUAL(sion_feof(sid), 1);
	OK(sion_parclose_mpi(sid));

	int tasks;
	sion_int32 *mapping;
	sid = reopen("br", NULL);
	OK(sion_get_mapping(sid, &tasks, &mapping, &files));
	CHECK(tasks == 4 && files == 2 && mapping[2 * rank] == rank / 2 && mapping[2 * rank + 1] == rank % 2);
	OK(sion_close(sid));
}

CASE(the_stream_follows_a_seek_to_another_file) {
	FILE *fp;
	char bytes[50];
	int sid = open_files("bw", 2, 100, &fp);
	OK(sion_parreinit_mpi(sid, 1000));
	EQUAL(fwrite(payload(rank, 0, 50), 1, 50, fp), 50);
	EQUAL(write(fileno(fp), payload(rank, 50, 900), 900), 900);
	OK(sion_parclose_mpi(sid));
	sid = reopen("br", &fp);
	for (int task = 3; task >= 0; task--) {
		OK(sion_seek_fp(sid, task, 0, 0, &fp));
		CHECK(fread(bytes, 1, 50, fp) == 50 && is_payload(bytes, task, 0, 50));
		CHECK(read(sion_get_fd(sid), bytes, 50) == 50 && is_payload(bytes, task, 50, 50));
		GET(sid, task, 100, 850);
	}
	OK(sion_close(sid));
}

CASE(collectors) {
	const size_t sizes[] = {100, 0, 1000, 7, 3 << 20, 64};
	setenv("SION_COLLSIZE", "2", 1);
	for (int writing = 1; writing >= 0; writing--) {
		int sid = open_files(writing ? "bw" : "br", 1, 1000, NULL);
		size_t at = 0;
		for (int call = 0; call < 6; call++) {
			size_t n = sizes[(call + rank) % 6];
			if (writing) {
				PUT_TOGETHER(sid, rank, at, n);
				PUT(sid, rank, at + n, 5);
			} else {
				GET_TOGETHER(sid, rank, at, n);
				GET(sid, rank, at + n, 5);
			}
			at += n + 5;
			barrier();
		}
		OK(sion_parclose_mpi(sid));
	}
	sion_int64 *stored = NULL;
	OK(sion_close(sion_open(NAME, "br", &(int){0}, &(int){0}, &stored, &(sion_int32){0}, &(int *){NULL}, NULL)));
	CHECK(stored[0] == 1000 && stored[1] == 1048); /* packed, so setenv was seen */
}

CASE(a_sender_may_use_its_descriptor) {
	int sid = open_files("bw,posix,collective,collsize=4", 1, 1000, NULL);
	PUT_TOGETHER(sid, rank, 0, 100);
	EQUAL(write(sion_get_fd(sid), payload(rank, 100, 100), 100), 100);
	PUT_TOGETHER(sid, rank, 200, 100);
	CHECK(!fsync(sion_get_fd(sid)));
	OK(sion_parclose_mpi(sid));
	CHECK(holds(rank, 300));
}

CASE(merging) {
	int sid = open_files("bw,collective,cmerge,collsize=4", 1, 1024, NULL);
	for (size_t at = 0; at < 4000; at += 400)
		EQUAL(sion_coll_fwrite(payload(0, at + 100 * rank, 100), 4, 25, sid), 100);
	OK(sion_parclose_mpi(sid));
	CHECK(holds(rank, rank == 0 ? 4000 : 0));
}

CASE(buddies_replace_a_lost_file) {
	int sid = open_files("bw,buddy", 2, 1000, NULL);
	PUT_TOGETHER(sid, rank, 0, 600);
	PUT(sid, rank, 600, 600);
	sion_io_stat_t *info = sion_get_io_info(sid);
	CHECK(info && info->nfiles == 1 && !strcmp(info->names[0], rank < 2 ? NAME : NAME ".000001"));
	OK(sion_free_io_info(info));
	OK(sion_parclose_mpi(sid));
	CHECK(rank > 0 || !unlink(NAME));
	barrier();
	sid = open_files("br,buddy", 2, 0, NULL);
	GET_TOGETHER(sid, rank, 0, 600);
	GET(sid, rank, 600, 600);
	OK(sion_parclose_mpi(sid));
}

/* Only the last rank changes the file by itself: it appends as a sender, and then it patches a header. */
CASE(buddies_hold_what_went_straight_to_the_file) {
	for (int patching = 0; patching < 2; patching++) {
		int sid = open_files(patching ? "bw,buddy" : "bw,buddy,collective,collsize=2", 2, 1000, NULL);
		PUT(sid, rank == 3 && patching ? 9 : rank, 0, 100);
		if (rank < 3) {
			PUT(sid, rank, 100, 100);
		} else if (patching) {
			int fd = sion_get_fd(sid);
			EQUAL(pwrite(fd, payload(rank, 0, 100), 100, lseek(fd, 0, SEEK_CUR) - 100), 100);
			PUT(sid, rank, 100, 100);
		} else {
			EQUAL(write(sion_get_fd(sid), payload(rank, 100, 100), 100), 100);
		}
		OK(sion_parclose_mpi(sid));
		CHECK(rank > 0 || !unlink(NAME ".000001"));
		barrier();
		sid = open_files("br,buddy", 2, 0, NULL);
		GET(sid, rank, 0, 200);
		OK(sion_parclose_mpi(sid));
	}
}

/* Ranks 1 to 3 write tasks rank - 1 and rank + 2, and the last task comes first in the file. */
CASE(mapped) {
	int files = 1, count = rank ? 2 : 0, *tasks = (int[]){rank + 2, rank - 1}, *in_file = (int[]){0, 0}, *slots = (int[]){3 - rank, 6 - rank};
	sion_int64 *sizes = (sion_int64[]){100, 300};
	int sid = sion_paropen_mapped_mpi(NAME, "bw", &files, MPI_COMM_WORLD, &count, &tasks, &sizes, &in_file, &slots, &(sion_int32){BLOCK}, NULL);
	for (size_t at = 0; at < 1000; at += 100) {
		for (int i = 0; i < count; i++) {
			SELECT(sid, tasks[i]);
			PUT(sid, tasks[i], at, 100);
		}
	}
	OK(sion_parclose_mapped_mpi(sid));

	count = -1, tasks = in_file = slots = NULL, sizes = NULL;
	sid = sion_paropen_mapped_mpi(NAME, "br", &files, MPI_COMM_WORLD, &count, &tasks, &sizes, &in_file, &slots, &(sion_int32){-1}, NULL);
	EQUAL(count, rank == 3 ? 3 : 1);
	for (int i = 0; i < count; i++) {
		EQUAL(tasks[i], rank + i);
		EQUAL(sizes[i], tasks[i] < 3 ? 512 : 256);
		CHECK(in_file[i] == 0 && slots[i] == 5 - tasks[i]);
		SELECT(sid, tasks[i]);
		for (size_t at = 0; at < 1000; at += 100)
			GET(sid, tasks[i], at, 100);
	}
	OK(sion_parclose_mapped_mpi(sid));
}

CASE(mapped_handles_start_in_their_lowest_file) {
	int files = 2, count = 3, own = 3 * rank, *tasks = (int[]){own, own + 1, own + 2};
	int *in_file = (int[]){1, 0, 0}, *slots = (int[]){rank, 2 * rank + 1, 2 * rank};
	sion_int64 *sizes = (sion_int64[]){BLOCK, BLOCK, BLOCK};
	int sid = sion_paropen_mapped_mpi(NAME, "bw", &files, MPI_COMM_WORLD, &count, &tasks, &sizes, &in_file, &slots, &(sion_int32){BLOCK}, NULL);
	PUT(sid, own + 1, 0, 10);
	SELECT(sid, own + 2);
	PUT(sid, own + 2, 0, 20);
	OK(sion_parclose_mapped_mpi(sid));
	sid = sion_paropen_mapped_mpi(NAME, "br", &files, MPI_COMM_WORLD, &count, &tasks, &sizes, &in_file, &slots, &(sion_int32){-1}, NULL);
	GET(sid, own + 2, 0, 20);
	SELECT(sid, own + 1);
	GET(sid, own + 1, 0, 10);
	OK(sion_parclose_mapped_mpi(sid));
}

CASE(a_duplicate_of_all_mapped_tasks_starts_at_the_named_one) {
	int sid = open_files("bw", 1, BLOCK, NULL), *tasks = (int[]){0, 1, 2};
	PUT(sid, rank, 0, 100);
	OK(sion_parclose_mpi(sid));
	sid = sion_paropen_mapped_mpi(NAME, "br", &(int){1}, MPI_COMM_WORLD, &(int){3}, &tasks, NULL, NULL, NULL, &(sion_int32){-1}, NULL);
	GET(sid, 0, 0, 10);
	SELECT(sid, 2);
	int named = sion_dup(sid, SION_DUP_ALL, 0, 0), unnamed = sion_dup(sid, SION_DUP_ALL, -1, 0);
	GET(named, 0, 10, 10);
	SELECT(named, 1);
	GET(named, 1, 0, 10);
	GET(unnamed, 2, 0, 10);
	GET(sid, 2, 0, 10);
	OK(sion_dedup(named));
	OK(sion_dedup(unnamed));
	OK(sion_parclose_mapped_mpi(sid));
}

/* FTI's way to restart. */
CASE(every_rank_claims_all_tasks) {
	int sid = open_files("wb,posix", 1, 5000, NULL), count = 1, files = 1, *tasks = (int[4]){0}, *in_file = (int[4]){0}, *slots = (int[4]){0};
	sion_int64 *sizes = (sion_int64[4]){0};
	sion_int32 block = -1;
	PUT(sid, rank, 0, 5000);
	OK(sion_parclose_mpi(sid));
	CHECK(sion_open(NAME, "rb,posix", &count, &files, &sizes, &block, &tasks, NULL) >= 0);
	sid = sion_paropen_mapped_mpi(NAME, "rb,posix", &files, MPI_COMM_WORLD, &count, &tasks, &sizes, &in_file, &slots, &block, NULL);
	EQUAL(count, 4);
	SELECT(sid, rank);
	GET(sid, rank, 0, 5000);
	EQUAL(sion_feof(sid), 1);
	OK(sion_parclose_mapped_mpi(sid));
}

CASE(an_open_fails_on_all_ranks) {
	sion_file_check_par_args_mpi *args = sion_file_check_par_args_init_mpi("br", MPI_COMM_WORLD, 1, MPI_COMM_WORLD);
	EQUAL(sion_file_check_par_cb_mpi(NAME, args), 0);
	REFUSED(open_files("br", 1, 0, NULL), -1, "no such file");
	REFUSED(open_files(rank == 2 ? "bw,typo" : "bw", 1, 1, NULL), -1, "rank 2");
	REFUSED(open_files("bw", 1, rank == 3 ? -7 : 1, NULL), -1, "rank 3");
	REFUSED(open_files(rank == 1 ? "br" : "bw", 1, 1, NULL), -1, "Create");
	REFUSED(open_files("bw", 5, 1, NULL), -1, "numFiles is 5");
	REFUSED(open_files("bw,buddy", 1, 1, NULL), -1, "Buddies");
	REFUSED(sion_paropen_mpi(NAME, "br", NULL, MPI_COMM_NULL, NULL, NULL, NULL, NULL, NULL, NULL), -1, "MPI_COMM_NULL");
	if (rank == 0)
		commit(10);
	barrier();
	REFUSED(open_files("br", 1, 0, NULL), -1, "has 1, opened by 4; a mapped open");
	OK(sion_parclose_mpi(open_files("bw", 1, 1, NULL)));
	REFUSED(sion_paropen_mpi(NAME, "br", NULL, MPI_COMM_SELF, NULL, NULL, NULL, NULL, NULL, NULL), -1, "written by 4 tasks, opened by 1; a mapped open");
	OK(sion_file_check_par_cb_mpi(NAME, args));
	OK(sion_file_check_par_args_free_mpi(args));
}

CASE(one_ranks_loss_fails_the_close_on_all) {
	return_errors();
	const char *modes[] = {"bw", "bw,collective,collsize=4"};
	for (int i = 0; i < 2; i++) {
		int sid = open_files(modes[i], 1, 1000, NULL);
		if (rank == 2)
			REFUSED(sion_coll_fwrite(NULL, 1, 10, sid), 0, "NULL");
		else
			PUT_TOGETHER(sid, rank, 0, 10);
		REFUSED(sion_parclose_mpi(sid), 0, "rank 2");
	}
	CHECK(access(NAME, F_OK));
}

CASE(a_late_reinit_changes_nothing) {
	int sid = open_files("bw", 1, 1000, NULL);
	size_t early = rank == 1 ? 10 : 0;
	PUT(sid, rank, 0, early);
	REFUSED(sion_parreinit_mpi(sid, 2000), 0, "after the first write");
	PUT(sid, rank, early, 10);
	OK(sion_parclose_mpi(sid));
	CHECK(holds(rank, early + 10));
}

static void commit_together(void) {
	int sid = open_files("bw", 1, 1 << 20, NULL);
	PUT(sid, rank, 0, 100);
	OK(sion_parclose_mpi(sid));
}

SCENE(a_full_disk_is_ignored_at_the_open) {
	commit_together();
	if (rank == 2)
		limit_files(1000);
	open_files("bw", 2, 1 << 20, NULL);
	unlink(NAME);
}

SCENE(a_full_disk_is_ignored) {
	commit_together();
	int sid = open_files("bw", 1, 1 << 20, NULL);
	if (rank == 2)
		limit_files(4096);
	sion_fwrite(payload(rank, 0, 1 << 20), 1, 1 << 20, sid);
	sion_parclose_mpi(sid);
	unlink(NAME);
}

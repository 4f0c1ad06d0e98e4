/* A partial recording opens wherever it is cut, with the checkpoints that are whole. */
#include "format/partial.h"

#include <endian.h>

#include "format/gzip.h"
#include "format/input.h"
#include "output/saving.h"
#include "profile/copy.h"
#include "profile/kept.h"
#include "profile/statistics.h"
#include "support.h"

#define CHECKPOINTS 4
#define HEADER_BYTES (sizeof(RBP_PARTIAL_HEADER) - 1)

struct recording {
	struct rbp_bytes file;
	size_t ends[CHECKPOINTS];
	int64_t wall[CHECKPOINTS], live[CHECKPOINTS]; /* what each prefix has under "main;step N" */
};

static void free_recording(struct recording *recording)
{
	rbp_bytes_free(&recording->file);
}

static struct recording record(uint64_t seed)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *names = rbp_profile_new();
	struct rbp_partial_writer writer = { 0 };
	struct recording recording = { 0 };
	FILE *out = rbp_bytes_open(&recording.file);

	rbp_type_add(names, RBP_TYPE_WALL);
	rbp_type_add(names, RBP_TYPE_INUSE_OBJECTS);
	for (int i = 0; i < CHECKPOINTS; i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *sheet = rbp_profile_new_like(names);

		recording.wall[i] = i ? recording.wall[i - 1] : 0;
		for (int sample = 0; sample < 10; sample++) {
			RBP_CLEANUP(rbp_free) char *stack = rbp_format("main;step %u", random_below(&seed, 12));
			struct rbp_labels labels = { .count = 0 };
			int64_t wall = random_below(&seed, 1000), live = random_below(&seed, 10);

			rbp_label_add_text(sheet, &labels, RBP_LABEL_STATE, "io");
			rbp_label_add_number(sheet, &labels, RBP_LABEL_THREAD_ID, random_below(&seed, 3));
			int64_t *values =
				rbp_profile_sample(sheet, stack_of(names, stack), rbp_profile_labels(sheet, &labels));

			values[0] += wall;
			values[1] += live;
			recording.wall[i] += wall;
			recording.live[i] += live;
		}
		sheet->duration_ns = i + 1;
		add_comment(sheet, "#ticks=%d", i + 1);
		rbp_partial_write(&writer, (struct rbp_checkpoint){ names, sheet }, out);
		recording.ends[i] = ftell(out);
	}
	fclose(out);
	return recording;
}

static int64_t total(const struct rbp_profile *profile, uint32_t type)
{
	uint32_t state = rbp_label_key(profile, RBP_LABEL_STATE);
	int64_t sum = 0;

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		assert_true(rbp_starts_with(rbp_profile_leaf_name(profile, sample->key.stack), "step "));
		assert_string_equal(
			rbp_profile_text(profile, rbp_profile_label(profile, sample->key.labels, state).text), "io");
		sum += sample->values[type];
	}
	return sum;
}

TEST(cut_at_any_byte_it_has_the_whole_checkpoints_and_the_last_live_objects)
{
	RBP_CLEANUP(free_recording) struct recording recording = record(1);
	int last = 0;

	for (size_t size = recording.ends[0]; size <= recording.file.size; size++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
		struct rbp_error err;

		last += last + 1 < CHECKPOINTS && size == recording.ends[last + 1];
		EXPECT_OK(rbp_input_parse(&(struct rbp_bytes){ recording.file.data, size }, "cut", &profile, &err),
			  err);
		assert_int_equal(total(profile, 0), recording.wall[last]);
		assert_int_equal(total(profile, 1), recording.live[last]);
		assert_int_equal(profile->duration_ns, last + 1);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_TICKS), last + 1);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_UNREAD_BYTES), size - recording.ends[last]);
	}
	assert_int_equal(last, CHECKPOINTS - 1);
}

/* With a right checksum, so that the damage reaches the numbers. */
TEST(a_checkpoint_with_wrong_numbers_is_read_or_refused)
{
	RBP_CLEANUP(free_recording) struct recording recording = record(2);
	struct rbp_bytes first = { recording.file.data + HEADER_BYTES + 4, recording.ends[0] - HEADER_BYTES - 4 };
	int refused = 0;

	for (uint64_t round = 0; round < 2000; round++) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes plain = { 0 };
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
		struct rbp_error err;
		uint64_t seed = round;

		assert_int_equal(rbp_gzip_expand(&first, SIZE_MAX, &plain), 0);
		plain.data[random_below(&seed, plain.size)] = (char)random_below(&seed, 256);
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes member = rbp_gzip_compress(plain.data, plain.size);
		FILE *out = rbp_bytes_open(&file);

		fputs(RBP_PARTIAL_HEADER, out);
		fwrite(&(uint32_t){ htole32(member.size) }, 4, 1, out);
		fwrite(member.data, 1, member.size, out);
		fclose(out);
		if (rbp_input_parse(&file, "damaged", &profile, &err)) {
			EXPECT_CONTAINS(err.cause, "damaged");
			refused++;
		} else {
			free(folded_text(profile, 0));
		}
	}
	assert_in_range(refused, 100, 1900);
}

TEST(checkpoints_are_less_than_ten_seconds_apart)
{
	for (uint64_t elapsed_ns = 0; elapsed_ns < 3600 * RBP_SECOND; elapsed_ns = rbp_saving_next_ns(elapsed_ns))
		assert_in_range(rbp_saving_next_ns(elapsed_ns) - elapsed_ns, RBP_SECOND, 9 * RBP_SECOND);
}

/* Each checkpoint has requests that are slower, and have lower ids, than all before them. */
TEST(it_has_only_the_kept_requests_that_the_finished_recording_would)
{
	const int64_t count = (int64_t)CHECKPOINTS * RBP_KEPT_SLOWEST;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *names = rbp_profile_new();
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	struct rbp_partial_writer writer = { 0 };
	FILE *out = rbp_bytes_open(&file);
	struct rbp_error err;

	rbp_request_types_add(names);
	for (int64_t first = 1; first <= count; first += RBP_KEPT_SLOWEST) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *sheet = rbp_profile_new_like(names);

		for (int64_t ns = first; ns < first + RBP_KEPT_SLOWEST; ns++) {
			struct rbp_step step = { .ns = ns, .stack = stack_of(names, "main;work") };

			rbp_kept_write(sheet, names,
				       &(struct rbp_kept_request){ .id = 1000 - ns,
								   .duration_ns = ns,
								   .is_slowest = true,
								   .is_ordinary = true,
								   .steps = { .items = &step, .count = 1 } });
		}
		rbp_partial_write(&writer, (struct rbp_checkpoint){ names, sheet }, out);
	}
	fclose(out);
	EXPECT_OK(rbp_input_parse(&file, "partial", &profile, &err), err);
	RBP_CLEANUP(rbp_kept_free) rbp_kept_requests kept = rbp_kept_read(profile);

	assert_int_equal(kept.count, RBP_KEPT_SLOWEST);
	assert_int_equal(profile->samples.count, 2 * RBP_KEPT_SLOWEST);
	for (size_t i = 0; i < kept.count; i++)
		assert_int_equal(kept.items[i].steps.items[0].ns, count - i);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cut_at_any_byte_it_has_the_whole_checkpoints_and_the_last_live_objects),
		cmocka_unit_test(a_checkpoint_with_wrong_numbers_is_read_or_refused),
		cmocka_unit_test(checkpoints_are_less_than_ten_seconds_apart),
		cmocka_unit_test(it_has_only_the_kept_requests_that_the_finished_recording_would),
	};

	return cmocka_run_group_tests_name("partial", tests, NULL, NULL);
}

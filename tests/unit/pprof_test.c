#include "format/pprof.h"

#include "format/gzip.h"
#include "format/input_limits.h"
#include "support.h"

/* Pieces of a file, by hand: the strings "", "n" and "f"; one sample type; function 1; location 1. */
#define STRINGS \
	"\x32\x00\x32\x01n\x32\x01" \
	"f"
#define TYPE "\x0a\x04\x08\x01\x10\x01"
#define FUNCTION "\x2a\x04\x08\x01\x10\x02"
#define LOCATION "\x22\x06\x08\x01\x22\x02\x08\x01"
#define TABLES STRINGS TYPE FUNCTION LOCATION
#define SAMPLE "\x12\x04\x08\x01\x10\x07"
#define LARGEST_SAMPLE "\x12\x0c\x08\x01\x10\xff\xff\xff\xff\xff\xff\xff\xff\x7f"
#define BYTES(literal) \
	{ \
		literal, sizeof(literal) - 1 \
	}

/* Everything in the profile, without its ids. */
static char *describe(const struct rbp_profile *profile)
{
	struct rbp_bytes text;
	FILE *out = rbp_allocated(open_memstream(&text.data, &text.size));

	fprintf(out, "%u %s %" PRId64 " %" PRId64 " %" PRId64 " %s\n", profile->default_type,
		rbp_profile_text(profile, profile->period_type.name), profile->period, profile->start_ns,
		profile->duration_ns, comment_value(profile, "ticks"));
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		const struct rbp_label *thread = rbp_label_find(profile, sample->key.labels, RBP_LABEL_THREAD_ID);

		EXPECT(thread, "sample %u has no thread_id", i);
		fprintf(out, "%" PRId64 "/%u %s", thread->number, thread->unit,
			rbp_label_text(profile, sample->key.labels, RBP_LABEL_STATE));
		for (uint32_t type = 0; type < profile->type_count; type++)
			fprintf(out, " %s=%" PRId64 " %s", rbp_profile_text(profile, profile->types[type].name),
				sample->values[type], rbp_profile_text(profile, profile->types[type].unit));
		for (uint32_t stack = sample->key.stack; stack; stack = rbp_profile_stack_at(profile, stack)->parent) {
			const struct rbp_function *function =
				rbp_profile_function_at(profile, rbp_profile_leaf(profile, stack));

			fprintf(out, " %s %s:%d:%d", rbp_profile_text(profile, function->name),
				rbp_profile_text(profile, function->file), function->start_line,
				rbp_profile_location_at(profile, rbp_profile_stack_at(profile, stack)->location)->line);
		}
		fputc('\n', out);
	}
	fclose(out);
	return text.data;
}

TEST(what_is_written_is_read_back)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *written = random_profile(seed, seed * seed * 3);
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *read = NULL;
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = pprof_bytes(written);
		struct rbp_error err;

		assert_true(rbp_gzip_detect(&file));
		EXPECT_OK(rbp_pprof_read(&file, "file", &read, &err), err);
		RBP_CLEANUP(rbp_free) char *before = describe(written);
		RBP_CLEANUP(rbp_free) char *after = describe(read);
		EXPECT(strcmp(before, after) == 0, "seed %" PRIu64 " came back changed", seed);
	}
}

TEST(other_writers_files_are_read)
{
	static const struct {
		struct rbp_bytes file;
		const char *folded;
	} cases[] = {
		{ BYTES(TABLES SAMPLE), "f 7\n" },
		{ BYTES(SAMPLE TABLES SAMPLE), "f 14\n" },
		/* An unknown field. */
		{ BYTES(TABLES SAMPLE "\xf8\x01\x05"), "f 7\n" },
		/* f inlined into n. */
		{ BYTES(STRINGS TYPE FUNCTION "\x2a\x04\x08\x02\x10\x01"
					      "\x22\x0a\x08\x01\x22\x02\x08\x01\x22\x02\x08\x02" SAMPLE),
		  "n;f 7\n" },
		/* A location that is only an address. */
		{ BYTES(STRINGS TYPE "\x22\x04\x08\x01\x18\x7f" SAMPLE), "0x7f 7\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
		struct rbp_error err;

		EXPECT_OK(rbp_pprof_read(&cases[i].file, "file", &profile, &err), err);
		RBP_CLEANUP(rbp_free) char *text = folded_text(profile, 0);
		assert_string_equal(text, cases[i].folded);
	}
}

static void expect_refusal(const struct rbp_bytes *file, const char *cause)
{
	struct rbp_profile *profile = NULL;
	struct rbp_error err;

	EXPECT(rbp_pprof_read(file, "app.pb", &profile, &err) < 0 && !profile, "accepted, where '%s' was due", cause);
	EXPECT_CONTAINS(err.cause, "app.pb");
	EXPECT_CONTAINS(err.cause, cause);
	assert_string_not_equal(err.fix, "");
}

TEST(each_fault_is_named)
{
	static const struct {
		struct rbp_bytes file;
		const char *cause;
	} cases[] = {
		{ BYTES(""), "is empty" },
		{ BYTES("<html>"), "not protobuf" },
		{ BYTES(TABLES "\x12\x7f\x08"), "cut short" },
		{ BYTES(TYPE), "no string table" },
		{ BYTES(STRINGS), "1 to 32 sample types" },
		{ BYTES(STRINGS "\x0a\x02\x08\x03"), "a string that it does not have" },
		{ BYTES(STRINGS TYPE LOCATION), "a function that it does not have" },
		{ BYTES(STRINGS TYPE SAMPLE), "a location that it does not have" },
		{ BYTES(TABLES FUNCTION), "zero or repeated" },
		{ BYTES(TABLES "\x12\x02\x08\x01"), "one value for each sample type" },
		{ BYTES(TABLES "\x12\x01\x08"), "a sample is corrupt" },
		{ BYTES(TABLES LARGEST_SAMPLE SAMPLE), "overflow" },
		{ BYTES(TABLES "\x32\x11#rbperf.format=99\x68\x03"), "newer format" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(&cases[i].file, cases[i].cause);
}

TEST(a_cut_or_damaged_gzip_file_is_refused)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = random_profile(1, 5);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = pprof_bytes(profile);

	for (size_t size = 2; size < file.size; size++)
		expect_refusal(&(struct rbp_bytes){ file.data, size }, "truncated");
	/* The terminating NUL serves as a byte too many. */
	expect_refusal(&(struct rbp_bytes){ file.data, file.size + 1 }, "corrupt");
	file.data[file.size - 8] ^= 1; /* the checksum */
	expect_refusal(&file, "corrupt");
}

TEST(expansion_stops_just_past_the_limit)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = random_profile(1, 100);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = pprof_bytes(profile);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes plain = { 0 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes again = { 0 };

	assert_int_equal(rbp_gzip_expand(&file, 1 << 20, &plain), 0);
	assert_int_equal(rbp_gzip_expand(&file, plain.size - 1, &again), -EFBIG);
	assert_int_equal(rbp_gzip_expand(&file, plain.size, &again), 0);
	assert_memory_equal(plain.data, again.data, plain.size);
}

TEST(a_mutated_file_is_refused_or_can_be_written_and_read_again)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *original = random_profile(2, 5);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = pprof_bytes(original);
	uint64_t seed = 3;

	for (int round = 0; round < 1000; round++) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes plain = { 0 };
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *first = NULL;
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *second = NULL;
		struct rbp_error err;

		assert_int_equal(rbp_gzip_expand(&file, 1 << 20, &plain), 0);
		plain.data[random_below(&seed, plain.size)] = (char)random_next(&seed);
		if (rbp_pprof_read(&plain, "file", &first, &err)) {
			EXPECT_CONTAINS(err.cause, "is not a valid pprof profile: ");
			continue;
		}
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes rewritten = pprof_bytes(first);
		EXPECT_OK(rbp_pprof_read(&rewritten, "file", &second, &err), err);
		RBP_CLEANUP(rbp_free) char *before = folded_text(first, 0);
		RBP_CLEANUP(rbp_free) char *after = folded_text(second, 0);
		assert_string_equal(before, after);
	}
}

TEST(the_deepest_stack_is_read_and_no_deeper_one)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = random_profile(1, 0);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *read = NULL;
	struct rbp_error err;
	uint32_t stack = 0;

	for (int depth = 0; depth < RBP_INPUT_MAX_DEPTH; depth++)
		stack = rbp_profile_push_name(profile, stack, "again");
	rbp_profile_sample(profile, stack, 0)[0] = 1;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes deepest = pprof_bytes(profile);
	EXPECT_OK(rbp_pprof_read(&deepest, "file", &read, &err), err);
	assert_int_equal(read->stacks.count, RBP_INPUT_MAX_DEPTH + 1);

	rbp_profile_sample(profile, rbp_profile_push_name(profile, stack, "again"), 0)[0] = 1;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes deeper = pprof_bytes(profile);
	expect_refusal(&deeper, "deeper than the limit");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read_back),
		cmocka_unit_test(other_writers_files_are_read),
		cmocka_unit_test(each_fault_is_named),
		cmocka_unit_test(a_cut_or_damaged_gzip_file_is_refused),
		cmocka_unit_test(expansion_stops_just_past_the_limit),
		cmocka_unit_test(a_mutated_file_is_refused_or_can_be_written_and_read_again),
		cmocka_unit_test(the_deepest_stack_is_read_and_no_deeper_one),
	};

	return cmocka_run_group_tests_name("pprof", tests, NULL, NULL);
}

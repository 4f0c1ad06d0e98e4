#include "support.h"

#include <ftw.h>
#include <unistd.h>

#include "format/comments.h"
#include "format/folded.h"
#include "format/pprof.h"

static char scratch[] = "/tmp/rbperf-unit-XXXXXX";

/* SplitMix64. */
uint64_t random_next(uint64_t *seed)
{
	uint64_t value = *seed += 0x9e3779b97f4a7c15ULL;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}

uint32_t random_below(uint64_t *seed, uint32_t bound)
{
	return random_next(seed) % bound;
}

int enter_scratch_directory(void **state)
{
	(void)state;
	return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	(void)status, (void)kind, (void)position;
	return remove(path);
}

int leave_scratch_directory(void **state)
{
	(void)state;
	return chdir("/") || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const void *bytes, size_t size)
{
	FILE *file = fopen(path, "w");

	EXPECT(file, "cannot create %s", path);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
}

uint32_t stack_of(struct rbp_profile *profile, const char *names)
{
	RBP_CLEANUP(rbp_free) char *copy = rbp_format("%s", names);
	uint32_t stack = 0;

	for (char *rest = copy, *name; (name = strsep(&rest, ";"));)
		stack = rbp_profile_push_name(profile, stack, name);
	return stack;
}

char *folded_text(const struct rbp_profile *profile, uint32_t type)
{
	struct rbp_bytes text;
	FILE *out = rbp_allocated(open_memstream(&text.data, &text.size));

	rbp_folded_write(profile, type, out);
	fclose(out);
	return text.data;
}

struct rbp_bytes pprof_bytes(const struct rbp_profile *profile)
{
	struct rbp_bytes bytes;
	FILE *out = rbp_allocated(open_memstream(&bytes.data, &bytes.size));

	rbp_pprof_write(profile, out);
	fclose(out);
	return bytes;
}

static uint32_t random_stack(struct rbp_profile *profile, uint64_t *seed)
{
	static const char *const names[] = { "<main>", "Shop#price", "Shop#<=>", "block in Größe.価格", "bad\xff" };
	uint32_t stack = 0;

	for (uint32_t depth = random_below(seed, 12); depth; depth--) {
		struct rbp_function function = {
			rbp_profile_string(profile, names[random_below(seed, ARRAY_SIZE(names))]),
			rbp_profile_string(profile, random_below(seed, 2) ? "/app/shop.rb" : ""),
			(int32_t)random_below(seed, 3),
		};
		struct rbp_location location = { .function = rbp_profile_function(profile, function),
						 .line = (int32_t)random_below(seed, 5) - 1 };

		stack = rbp_profile_push(profile, stack, rbp_profile_location(profile, location));
	}
	return stack;
}

void add_comment(struct rbp_profile *profile, const char *format, ...)
{
	RBP_CLEANUP(rbp_free) char *comment = NULL;
	va_list arguments;

	va_start(arguments, format);
	assert_true(vasprintf(&comment, format, arguments) >= 0);
	va_end(arguments);
	rbp_comment_read(&profile->stats, comment);
}

const char *comment_value(const struct rbp_profile *profile, const char *key)
{
	RBP_CLEANUP(rbp_free) char *start = rbp_format("#%s=", key);
	struct rbp_pool *storage = (struct rbp_pool *)&profile->stats.storage;

	RBP_VEC_EACH(stat, &profile->stats.list) {
		RBP_CLEANUP(rbp_free) char *comment = rbp_comment_of(stat);

		if (rbp_starts_with(comment, start))
			return (const char *)rbp_pool_at(storage, rbp_pool_add(storage, comment, strlen(comment)))
				       ->bytes +
			       strlen(start);
	}
	return NULL;
}

char *comments_text(const struct rbp_profile *profile, const char *separator)
{
	struct rbp_bytes text;
	FILE *out = rbp_bytes_open(&text);

	RBP_VEC_EACH(stat, &profile->stats.list) {
		RBP_CLEANUP(rbp_free) char *comment = rbp_comment_of(stat);

		fprintf(out, "%s%s", stat > profile->stats.list.items ? separator : "", comment);
	}
	fclose(out);
	return text.data;
}

struct rbp_profile *random_profile(uint64_t seed, uint32_t samples)
{
	struct rbp_profile *profile = rbp_profile_new();

	rbp_profile_add_type(profile, "samples", "count");
	profile->default_type = rbp_profile_add_type(profile, "cpu", "nanoseconds");
	rbp_profile_add_type(profile, "wall", "nanoseconds");
	profile->period_type = profile->types[1];
	profile->period = 10101010;
	profile->start_ns = (int64_t)(random_next(&seed) >> 2);
	profile->duration_ns = random_below(&seed, UINT32_MAX);
	add_comment(profile, "#ticks=%u", samples);
	while (samples--) {
		struct rbp_labels labels = { .count = 0 };
		uint32_t stack = random_stack(profile, &seed);

		rbp_labels_number(profile, &labels, "thread_id", (int64_t)random_below(&seed, 3) - 1);
		rbp_labels_text(profile, &labels, "state", random_below(&seed, 2) ? "running" : "");
		int64_t *values = rbp_profile_sample(profile, stack, rbp_profile_labels(profile, &labels));
		for (int i = 0; i < 3; i++)
			values[i] += (int64_t)(random_next(&seed) >> 16) - 1000;
	}
	return profile;
}

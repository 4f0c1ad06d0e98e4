#include "ruby/layout/version.h"

#include <stdio.h>
#include <string.h>

#include "cruby/layout.h"

uint32_t rbp_version_parse(const char *text)
{
	unsigned int major, minor, patch;
	int end = 0;

	if (strspn(text, "0123456789.") != strlen(text) ||
	    sscanf(text, "%2u.%2u.%2u%n", &major, &minor, &patch, &end) != 3)
		return 0;
	return text[end] ? 0 : RBP_RUBY(major, minor, patch);
}

struct rbp_version_text rbp_version_text(uint32_t version)
{
	struct rbp_version_text result;

	snprintf(result.text, sizeof(result.text), "%u.%u.%u", version / 10000, version / 100 % 100, version % 100);
	return result;
}

struct rbp_version_text rbp_version_minor_text(uint32_t version)
{
	struct rbp_version_text result;

	snprintf(result.text, sizeof(result.text), "%u.%u", version / 10000, version / 100 % 100);
	return result;
}

bool rbp_version_same_minor(uint32_t a, uint32_t b)
{
	return a / 100 == b / 100;
}

bool rbp_version_is_patch_of(uint32_t patch, uint32_t base)
{
	return rbp_version_same_minor(patch, base) && patch >= base;
}

#include "analysis/responsible.h"

#include <string.h>

#include "analysis/origin.h"
#include "analysis/place.h"
#include "profile/names.h"
#include "profile/waits.h"

/* Ruby's own code and C extensions have a file too, but none that the user could open. */
static bool has_source(struct rbp_place place)
{
	return strcmp(place.file, RBP_FILE_VM) != 0 && !rbp_ends_with(place.file, ".so") &&
	       !rbp_starts_with(place.file, "<internal:");
}

static bool is_top_level_in_bin(struct rbp_place place)
{
	return *place.name == '<' && (strstr(place.file, "/bin/") || rbp_starts_with(place.file, "bin/"));
}

/* Whether a call of this method hands the process over to other code. Net::HTTP.start is no gem's, and does not. */
static bool starts_program(const struct rbp_profile *profile, uint32_t location)
{
	static const char *const words[] = { "start", "run", "launch", "main", "serve", "work", "invoke" };
	const char *name = rbp_place_of(profile, location).name;

	if (rbp_method_has_word(name, "require") ||
	    (rbp_starts_with(name, "Kernel") && rbp_method_has_word(name, "load")))
		return true;
	if (rbp_location_origin(profile, location) == RBP_ORIGIN_CORE || rbp_starts_with(name, "Net::") ||
	    rbp_starts_with(name, "Sequel::"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (rbp_method_has_word(name, words[i]))
			return true;
	return strstr(name, "CLI");
}

/* A line of a script such as bin/rails that only starts something else is under everything, and to blame for nothing.
 */
static void demote_launchers(struct rbp_responsible *found)
{
	const struct rbp_profile *profile = found->profile;
	RBP_CLEANUP(rbp_free) bool *in_bin = rbp_alloc(profile->locations.count, sizeof(*in_bin));

	for (uint32_t id = 1; id < profile->locations.count; id++) {
		in_bin[id] = found->ranks[id] >= RBP_RANK_GEM && is_top_level_in_bin(rbp_place_of(profile, id));
		if (in_bin[id] && found->ranks[id] == RBP_RANK_GEM)
			found->ranks[id] = RBP_RANK_RUBY;
	}
	for (uint32_t id = 1; id < profile->stacks.count; id++) {
		uint32_t caller = rbp_profile_stack_at(profile, rbp_profile_stack_at(profile, id)->parent)->location;

		if (in_bin[caller] && starts_program(profile, rbp_profile_stack_at(profile, id)->location))
			found->ranks[caller] = RBP_RANK_RUBY;
	}
}

static enum rbp_rank rank_location(const struct rbp_profile *profile, uint32_t location)
{
	struct rbp_place place = rbp_place_of(profile, location);
	enum rbp_origin_kind origin = rbp_location_origin(profile, location);

	if (origin == RBP_ORIGIN_NATIVE || origin == RBP_ORIGIN_NONE || !has_source(place))
		return RBP_RANK_NO_SOURCE;
	if (origin == RBP_ORIGIN_CORE)
		return RBP_RANK_RUBY;
	return origin == RBP_ORIGIN_APP ? RBP_RANK_APP : RBP_RANK_GEM;
}

struct rbp_responsible rbp_responsible_find(const struct rbp_profile *profile)
{
	struct rbp_responsible found = {
		.profile = profile,
		.ranks = rbp_alloc(profile->locations.count, sizeof(*found.ranks)),
		.frames = rbp_alloc(profile->stacks.count, sizeof(*found.frames)),
		.server_frames = rbp_alloc(profile->stacks.count, sizeof(*found.server_frames)),
	};
	RBP_CLEANUP(rbp_free) uint8_t *server_frames = rbp_server_frames_find(profile);

	for (uint32_t id = 1; id < profile->locations.count; id++)
		found.ranks[id] = rank_location(profile, id);
	demote_launchers(&found);
	for (uint32_t id = 1; id < profile->stacks.count; id++) {
		uint32_t parent = rbp_profile_stack_at(profile, id)->parent;
		uint8_t server_frame = server_frames[rbp_profile_leaf(profile, id)];
		uint32_t outer = server_frame ? 0 : found.frames[parent];
		bool is_in_request = rbp_server_frame_of(&found, parent)->role == RBP_ONE_REQUEST;

		found.server_frames[id] = server_frame && !is_in_request ? server_frame : found.server_frames[parent];
		found.frames[id] = rbp_leaf_rank(&found, id) >= rbp_leaf_rank(&found, outer) ? id : outer;
	}
	return found;
}

void rbp_responsible_clear(struct rbp_responsible *responsible)
{
	rbp_free(&responsible->ranks);
	rbp_free(&responsible->frames);
	rbp_free(&responsible->server_frames);
}

bool rbp_responsible_has_server(const struct rbp_responsible *responsible, enum rbp_request_kind kind)
{
	for (uint32_t stack = 1; stack < responsible->profile->stacks.count; stack++) {
		const struct rbp_server *server = rbp_server_frame_of(responsible, stack)->server;

		if (server && server->kind == kind)
			return true;
	}
	return false;
}

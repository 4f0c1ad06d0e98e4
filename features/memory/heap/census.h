/* Moved. */
#pragma once
#include "ruby/heap/census.h"

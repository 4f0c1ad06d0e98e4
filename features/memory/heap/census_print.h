/* Moved. */
#pragma once
#include "snapshot/heap.h"

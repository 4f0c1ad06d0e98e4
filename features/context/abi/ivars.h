/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The instance variables that lead to a span, or to the arguments of a job. */
#pragma once

#define RBP_IVARS_OF_context(F) \
	F(ACTIVE_TRACE, "@active_trace") \
	F(ACTIVE_SPAN, "@active_span") \
	F(ROOT_SPAN, "@root_span") \
	F(ID, "@id") \
	F(RESOURCE, "@resource") \
	F(TYPE, "@type") \
	F(OTEL_VALUES, "@otel_values") \
	F(PARENT_SPAN_ID, "@parent_span_id") \
	F(DATADOG_TRACE, "@datadog_trace") \
	F(OTEL_CONTEXT, "@opentelemetry_context") \
	F(ENTRIES, "@entries") \
	F(CONTEXT, "@context") \
	F(KIND, "@kind") \
	F(NAME, "@name") \
	F(SPAN_ID, "@span_id") \
	F(TRACE_ID, "@trace_id") \
	F(REMOTE, "@remote") \
	F(ARGUMENTS, "@arguments") \
	F(SERIALIZED_ARGUMENTS, "@serialized_arguments")

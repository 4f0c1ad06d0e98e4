/* Ruby code for a puppet, with the methods and objects that rbperf looks for in frameworks and tracers. */
#pragma once

/* action(name) and job { ... } run in an endpoint. The action `show` sleeps, and `index` yields. */
#define RAILS \
	"module ActionController; class Metal; def dispatch(name, &block) = send(name, &block); end; end;" \
	"class OrdersController < ActionController::Metal; def show = sleep; def index = yield; end;" \
	"def action(name, &block) = OrdersController.new.dispatch(name, &block);" \
	"module ActiveJob; module Execution; def perform_now = yield; end; end;" \
	"class InvoiceJob; include ActiveJob::Execution; end;" \
	"def job(&block) = InvoiceJob.new.perform_now(&block);"

/* Each of these makes a span the running one. Its root has the id 1, and its trace the id 2. */
#define TRACERS \
	"def object(**ivars) = Class.new.new.tap { |o| ivars.each { |k, v| o.instance_variable_set(\"@#{k}\", v) } };" \
	"def datadog(id, name, type: 'web', root_id: 1, **ivars);" \
	"  root = object(id: root_id, type: type, resource: name);" \
	"  trace = object(id: 2, root_span: root, active_span: object(**ivars, id: id));" \
	"  Thread.current[:datadog_context_1] = object(active_trace: trace);" \
	"end;" \
	"def otel(id, name, kind = :server);" \
	"  key = object(name: 'current-span');" \
	"  Thread.current[:__opentelemetry_context_storage__] = [1, id].map do |own|" \
	"    ids = object(trace_id: [0, 2].pack('Q>Q>'), span_id: [own].pack('Q>'));" \
	"    object(entries: { key => object(context: ids, kind: kind, name: name) })" \
	"  end;" \
	"end;"

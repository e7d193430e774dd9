#!/usr/bin/env ruby
# Rinda's own server.
require 'rinda/tuplespace'

puts DRb.start_service('druby://127.0.0.1:0', Rinda::TupleSpace.new).uri.delete_prefix('druby://')
$stdout.flush
DRb.thread.join

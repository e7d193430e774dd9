#!/usr/bin/env ruby
# Queues each FILE for conversion to MP4: transcode.rb druby://HOST:PORT FILE...
require "drb"

space = DRbObject.new_with_uri(ARGV.shift)
ARGV.each do |file|
  source = File.expand_path(file)
  space.write(["ffmpeg", { source: source, dest: "#{source}.mp4" }])
end

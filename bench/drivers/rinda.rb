# rinda.rb URI JOBS: forks two workers, says "ready", and at a line of input writes the jobs. It
# says "done" once the workers have taken each of them exactly once.
require 'rinda/rinda'

WORKERS = 2
uri, jobs = ARGV[0], Integer(ARGV[1])

def connect(uri)
  DRb.start_service('druby://127.0.0.1:0')
  Rinda::TupleSpaceProxy.new(DRbObject.new_with_uri(uri))
end

WORKERS.times do
  fork do
    space = connect(uri)
    space.write([:ready])
    taken = []
    while (id = space.take([:job, nil, nil])[1]) >= 0
      taken << id
    end
    space.write([:taken, taken])
  end
end

space = connect(uri)
WORKERS.times { space.take([:ready]) }
$stdout.sync = true
puts 'ready'
$stdin.gets
jobs.times { |id| space.write([:job, id, { source: "in/#{id}.mov", dest: "out/#{id}.mp4" }]) }
# Rinda takes the newest first, so the last jobs must be gone before the workers are told to stop.
begin
  sleep 0.005 while space.read([:job, nil, nil], 0)
rescue Rinda::RequestExpiredError
  # None is left.
end
WORKERS.times { space.write([:job, -1, nil]) }
taken = Array.new(WORKERS) { space.take([:taken, nil])[1] }.flatten
abort 'jobs were lost or repeated' unless taken.sort == [*0...jobs]
puts 'done'
Process.waitall

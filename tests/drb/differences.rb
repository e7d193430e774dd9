# Where Ramie does better than Rinda, and how Ruby's values look to other clients.
require_relative 'support'
require 'set'

class Secret
  def initialize(contents) = @contents = contents
end

class Packed
  def initialize(bytes) = @bytes = bytes
  def _dump(_) = @bytes
  def self._load(bytes) = new(bytes)
end

module Tagged; end

class Differences < SpaceTest
  def test_oldest_first
    5.times { space.write([head, _1]) }
    assert_equal [0, 1, 2, 3, 4], Array.new(5) { proxy.take([head, Integer])[1] }
  end

  def test_unknown_classes_are_carried_and_matched
    space.write(tuple = [head, Secret.new(Set[1, 2]), Packed.new("\xff".b), Object.new.extend(Tagged), IOError.new('x')])
    assert_same_object tuple, space.read([head, Secret, Packed, Tagged, StandardError], 0)
    assert_empty space.read_all([head, Secret.new(Set[1]), nil, nil, nil])
    assert_same_object tuple, proxy.take([head, Secret.new(Set[1, 2]), nil, nil, nil], 0)
  end

  def test_a_cancelled_read_does_not_wait
    assert_raises(Rinda::RequestCanceledError) { space.read([head]) { _1.cancel } }
  end

  def test_an_expired_tuple_stays_expired
    entry = space.write([head], 0.001)
    eventually { entry.expired? }
    assert_operator entry.renew(1000), :<, Time.now
    refute entry.alive?
  end

  def test_a_taker_that_hung_up_swallows_nothing
    20.times do
      Socket.tcp('127.0.0.1', server.port) do |socket|
        socket.write(request('take', [head]))
        eventually { waiting? }
      end
      space.write([head])
      assert_equal [head], space.take([head])
    end
  end

  def test_a_killed_taker_swallows_nothing
    %w[ts.take([ARGV[1].to_sym]) Rinda::TupleSpaceProxy.new(ts).take([ARGV[1].to_sym])].each do |call|
      script = "DRb.start_service('druby://127.0.0.1:0'); ts = DRbObject.new_with_uri(ARGV[0]); #{call}"
      taker = spawn('ruby', '-rrinda/rinda', '-e', script, server.uri, head.to_s)
      eventually { waiting? }
      Process.kill('KILL', taker)
      Process.wait(taker)
      space.write([head])
      assert_equal [head], space.take([head])
    end
  end

  def test_a_slow_port_stalls_nobody
    arrived, release = Queue.new, Queue.new
    space.write([head, 1])
    slow = Thread.new { space.move(Remote.new(push: ->(tuple) { arrived << tuple; raise release.pop }), [head, nil]) }
    assert_equal [head, 1], arrived.pop
    space.write([head, 2])
    assert_equal [head, 2], proxy.take([head, nil])
    release << IOError
    assert_raises(IOError) { slow.join }
    assert_equal [head, 1], proxy.take([head, nil])
  end

  def test_each_job_arrives_once_among_impatient_takers
    jobs = 120
    taken = Queue.new
    takers = Array.new(4) do |index|
      Thread.new do
        until taken.size >= jobs
          begin
            taken << (index.even? ? proxy : space).take([head, Integer], random.rand(0.002))[1]
          rescue Expired
            next
          end
        end
      end
    end
    jobs.times { space.write([head, _1]) }
    takers.each(&:join)
    assert_equal [*0...jobs], Array.new(taken.size) { taken.pop }.sort
  end

  def test_a_full_space_delays_writes
    Server.ramie('--max-tuples', '1') do |small|
      small.space.write([:first])
      writer = Thread.new { small.space.write([:second]) }
      refute writer.join(0.05)
      assert_equal [[:first], [:second]], Array.new(2) { small.proxy.take([Symbol]) }
      assert writer.value.alive?
    end
  end

  def test_stopping_ends_waits_watchers_and_renewers
    other = Server.ramie
    entry = other.space.write([1], Rinda::SimpleRenewer.new)
    watcher = other.space.notify(nil, [/a/], 1000)
    sockets = [request('take', [head]), frames(watcher.__drbref, 'pop', 0, nil)].map do |bytes|
      TCPSocket.new('127.0.0.1', other.port).tap { _1.write(request('read_all', [])); reply(_1); _1.write(bytes) }
    end
    other.stop
    sockets.each { assert_match(/stopping/, reply(_1)[1].message) }
    assert_raises(RangeError) { DRbObject.new_with(server.uri, entry.__drbref).cancel }
  end

  def test_a_space_in_a_store
    Server.ramie('--store', "ramie://127.0.0.1:#{server.resp_port}") do |front|
      watcher = front.proxy.notify('take', [head, nil, nil])
      taker = Thread.new { front.proxy.take([head, 1..9, String]) }
      front.space.write([head, 10, 'a']).cancel
      front.space.write(tuple = [head, 2, 'b'.b], 1000)
      assert_same_object tuple, taker.value
      assert_equal ['take', tuple], watcher.pop
      assert_empty front.space.read_all([head, nil, nil])
    end
  end

  private

  def waiting?
    TCPSocket.open('127.0.0.1', server.resp_port) do |socket|
      socket.write("*1\r\n$5\r\nSTATS\r\n")
      socket.close_write
      socket.read.match?(/"waiters":[1-9].*#{head}/)
    end
  end
end

class RoundTrips < SpaceTest
  def test_random_objects_come_back_exactly
    watcher = space.notify('write', [head, nil, nil])
    tuples = Array.new(300) { |index| [head, index, random_object(4, [])] }
    entries = tuples.map { space.write(_1) }
    space.read_all([head, nil, nil]).zip(tuples) { |back, tuple| assert_same_object tuple, back }
    tuples.zip(entries) do |tuple, entry|
      assert_same_object tuple, watcher.pop[1]
      assert_same_object tuple[2], entry[2]
      assert_same_object tuple, (tuple[1].even? ? proxy : space).take([head, tuple[1], nil], 0)
    end
  end

  def test_every_width_of_integer
    numbers = (0..70).flat_map { [2**_1 - 1, 2**_1, -2**_1, -2**_1 - 1] }.grep(-2**63...2**63) + [122, 123, -123, -124]
    space.write([head, numbers])
    assert_equal numbers, space.take([head, numbers], 0)[1]
  end

  def test_deep_tuples
    [98, 99, 100, 101, 250].each do |depth|
      nested = depth.times.inject(1) { |inner, _| [inner] }
      space.write([head, nested])
      assert_equal [head, nested], space.take([head, nested], 0)
    end
  end

  def test_json_sees_ruby_values
    space.write(['from ruby', nil, true, 1, 2.5, 'é', 'ascii'.b, :name, "\xff".b, [1], { 'k' => 1 }, 4r])
    assert_equal '["from ruby",null,true,1,2.5,"é","ascii",{"$symbol":"name"},{"$bytes":"/w=="},[1],{"k":1},4]',
                 server.command('TAKE', %(["from ruby"#{',null' * 11}]))
  end

  def test_ruby_sees_json_values
    server.command('WRITE', '["from json",null,false,-9223372036854775808,1e100,"é",{"$symbol":"é"},{"$bytes":"/w=="},{"k":[]},{"$blob":"AA=="}]')
    assert_same_dump ['from json', nil, false, -2**63, 1e100, 'é', :é, "\xff".b, { 'k' => [] }, "\0".b],
                     space.take(['from json', nil, false, Integer, 0.., /é/, :é, "\xff".b, { 'k' => [] }, String], 0)
  end

  def test_a_c_client_exchanges_tuples_with_ruby
    client = spawn(File.join(File.dirname(Server::PROGRAM), 'tests/drb/squarer'), "ramie://127.0.0.1:#{server.resp_port}")
    space.write([:square, 2**31, { 'é' => 1.5 }])
    assert Process.wait2(client)[1].success?
    assert_same_dump ['squared', 2**62, { real: 2.25 }, "\xff".b, nil], proxy.take(['squared', Integer, Hash, nil, nil], 0)
    assert_empty space.read_all([:square, nil, nil])
  end

  def test_json_carries_any_ruby_object
    objects = [Secret.new('x'), 10**30, Time.at(5, 7, :nsec), 1..2]
    space.write(['carried', objects])
    server.command('WRITE', server.command('TAKE', '["carried",null]'))
    back = space.take(['carried', objects], 0)[1]
    assert_same_dump objects[0], back[0]
    assert_equal objects[1..], back[1..]
  end

  private

  def random_object(depth, earlier)
    some = -> { Array.new(random.rand(4)) { random_object(depth - 1, earlier) } }
    text = -> { ['', 'a', 'é', '日本'].sample(random:).dup.force_encoding(%w[UTF-8 BINARY US-ASCII EUC-JP UTF-16LE].sample(random:)) }
    object = case random.rand(depth.positive? ? 19 : 11)
             when 0 then [nil, true, false, String, Kernel, /é+/i, /\xff/n, 1..nil].sample(random:)
             when 1 then random.rand(2**random.rand(100)) * [1, -1].sample(random:)
             when 2 then [random.rand, -0.0, 1e22, Float::NAN, -Float::INFINITY, 2.5].sample(random:)
             when 3, 4 then text.()
             when 5 then [:a, :E, :é, 'é'.encode('ISO-8859-1').to_sym].sample(random:)
             when 6 then Time.at(random.rand(2**31), random.rand(10**9), :nsec, in: '+02:00')
             when 7 then [Rational(random.rand(9), 4), Complex(1, random.rand(2))].sample(random:)
             when 8 then Packed.new(text.())
             when 9, 10 then earlier.sample(random:)
             when 11, 12 then [].tap { earlier << _1 }.concat(some.())
             when 13 then some.().to_h { [random.rand(3), _1] }
             when 14 then Hash.new(text.()).merge!({ Secret.new(1) => 1, Secret.new(1) => some.() })
             when 15 then {}.compare_by_identity.tap { |hash| 2.times { hash['k'.dup] = some.() } }
             when 16 then Point.new(*some.().first(2))
             when 17 then Secret.new(some.()).extend(Tagged)
             else Path.new(text.()).tap { _1.instance_variable_set(:@note, some.()) }
             end
    object.tap { earlier << _1 }
  end
end

# What the server refuses, and that it then serves on.
require_relative 'support'
require 'tmpdir'

class Guards < SpaceTest
  def teardown
    space.write([head, 'still serving'])
    assert proxy.take([head, 'still serving'], 0)
  end

  def test_only_the_spaces_own_methods_run
    Dir.mktmpdir do |folder|
      code = "File.write(#{"#{folder}/ran".dump}, '')"
      receivers = [nil, space.write([head]).__drbref, space.notify(nil, [head]).__drbref]
      names = %w[instance_eval instance_exec send __send__ public_send eval system syscall trap method class inspect
                 instance_variable_get synchronize keep_clean call WRITE] << "write\0"
      receivers.product(names) do |receiver, name|
        succeeded, error = exchange(frames(receiver, name, 1, code, nil))
        refute succeeded
        assert_instance_of NoMethodError, error, name
      end
      assert_empty Dir.children(folder)
    end
  end

  def test_call_backs_go_only_to_the_requester
    bystander = TCPServer.new('127.0.0.3', 0)
    port = bystander.addr[1]
    reference = DRbObject.new_with("druby://127.0.0.3:#{port}", 1)
    space.write([head])
    # The requester's own port is bound and not listening, so that it is nobody else's.
    own = Socket.new(:INET, :STREAM).tap { _1.bind(Addrinfo.tcp('127.0.0.2', port)) }
    [request('move', reference, [head], 0), request('write', reference), request('write', [head], reference),
     frames(nil, 'take', 1, [head], reference)].each do |bytes|
      succeeded, error = exchange(bytes, from: '127.0.0.2')
      refute succeeded
      assert_match(/only to the address that the request came from/, error.message)
    end
    assert_equal [[head]], space.read_all([head])

    own.listen(1)
    taker = Thread.new { exchange(request('move', reference, [head], 0), from: '127.0.0.2') }
    call_back, = own.accept
    assert_equal [1, 'push', 1, [head], nil], read_frames(call_back, 5)
    call_back.write(frames(true, nil))
    assert_equal [true, nil], taker.value
    assert_equal :wait_readable, bystander.accept_nonblock(exception: false)
  ensure
    [bystander, own, call_back].compact.each(&:close)
  end

  def test_a_port_must_be_a_druby_reference
    space.write([head])
    [[], DRbObject.new_with('drbunix:/nowhere', 1), DRbObject.new_with('druby://127.0.0.1:65536', 1)].each do |port|
      assert_raises(DRb::DRbBadURI) { space.move(port, [head], 0) }
    end
    assert_equal [head], space.take([head], 0)
  end

  def test_a_default_service_is_called_back
    script = "DRb.start_service; p Rinda::TupleSpaceProxy.new(DRbObject.new_with_uri(ARGV[0])).take([ARGV[1]], 0)"
    space.write([head.to_s])
    assert_equal "#{[head.to_s].inspect}\n", IO.popen(['ruby', '-rrinda/rinda', '-e', script, server.uri, head.to_s], &:read)
  end

  def test_other_machines_need_allowing
    output = IO.popen([Server::PROGRAM, 'serve', 'druby://*:0', { err: %i[child out] }], &:read)
    assert_equal 2, $?.exitstatus
    assert_match(/--allow/, output)
  end

  def test_limit_of_connections
    Server.ramie('--max-connections', '1') do |small|
      Socket.tcp('127.0.0.1', small.port) do |first|
        first.write(request('read_all', []))
        assert_equal [true, []], reply(first)
        assert_match(/limit of connections/, assert_raises(DRb::DRbConnError) { small.space.read_all([]) }.message)
      end
    end
  end

  def test_limit_of_frame_size
    assert_match(/frame size/, exchange([2**32 - 1].pack('N'))[1].message)
    Server.ramie('--max-frame', '1M', '--max-buffered', '1200K') do |small|
      assert_match(/frame size/, assert_raises(DRb::DRbConnError) { small.space.write(['x' * 9_000_000]) }.message)
      assert_match(/buffered/, assert_raises(Rinda::RindaError) { small.space.write(['x' * 1_000_000]) }.message)
      20.times do
        small.space.write(['x' * 100_000])
        assert_equal 100_000, small.proxy.take([nil], 0)[0].size
      end
    end
  end

  def test_limit_of_nesting
    deep = frames(nil, 'write', 1) + frame("\4\10#{"[\6" * 100_000}0") + frames(nil)
    assert_match(/depth/, exchange(deep)[1].message)
    # Each link is shallow in the stream, and the chain is deep.
    chain = [[]]
    1000.times { chain << [chain.last] }
    assert_match(/depth/, assert_raises(ArgumentError) { space.write([head, chain]) }.message)
  end

  def test_limit_of_link_expansion
    bomb = 60.times.inject(['x' * 1000]) { |half, _| [half, half] }
    assert_match(/shared objects/, assert_raises(ArgumentError) { space.write([head, bomb]) }.message)
    assert_match(/shared objects/, assert_raises(ArgumentError) { space.read([head, Point.new(bomb)], 0) }.message)
    space.write([head, ['x' * 1000] * 10_000])
    assert_equal 10_000, space.take([head, Array], 0)[1].size
  end

  def test_limits_of_regular_expressions
    slow = /\A(a|a)+\1\z/
    waiting = Thread.new { space.take([head, slow]) }
    watcher = space.notify(nil, [head, slow])
    space.write([head, "#{'a' * 60}b"])
    [-> { waiting.join }, -> { watcher.pop }, -> { space.read_all([head, slow]) }].each do |call|
      assert_match(/limit of work/, assert_raises(RegexpError, &call).message)
    end
    assert_raises(RegexpError) { space.read_all([Regexp.new('(' * 200 + ')' * 200)]) }
    assert_raises(RegexpError) { space.read_all([Regexp.new('a' * 70_000)]) }
    assert matches?(Regexp.union((1..3000).map { "word#{_1}x" }), 'a word2999x')
    assert matches?(Regexp.new("#{(2..200).map { "(\\g<#{_1}>)" }.join}(a)|b"), 'b')
  end

  # Each would scan the text once for each of its characters, from a single starting position.
  def test_limit_of_scans_that_hardly_backtrack
    space.write([head, "#{'a' * 300_000}b"])
    [/\A(?:(?=a*b)a)*\z/, /\A.*a*+(?<!b)\z/].each do |slow|
      assert_match(/limit of work/, assert_raises(RegexpError) { space.read_all([head, slow]) }.message)
    end
    assert space.take([head, /\A(?:[bc]|a)*(?<=b)(?!a)/], 0)
  end

  def test_timing_changes_no_match
    sources = ['\A[(?=]\z', '\A[^](?!]\z', '\A[a[b](?>]\z', '\A\(?=', '(?#(?=)\.', '[\[](?=\.)', '\A(?>\.|=)(?!=)']
    verbose, $VERBOSE = $VERBOSE, nil
    sources.map { Regexp.new(_1) }.product(%w[. = { \[.]) do |regexp, text|
      assert_equal regexp.match?(text), matches?(regexp, text), [regexp, text].inspect
    end
  ensure
    $VERBOSE = verbose
  end

  def test_idle_watchers_make_way
    Server.ramie do |other|
      oldest = other.space.notify(nil, [1])
      Socket.tcp('127.0.0.1', other.port) do |socket|
        64.times do
          socket.write(request('notify', nil, [1]) * 64)
          64.times { assert reply(socket)[0] }
        end
      end
      assert_raises(RangeError) { oldest.pop }
    end
  end

  def test_malformed_requests
    ["\4\11[\0", "\4\10[\7", "\4\10[\6@\7", "\4\10[\6;\0", "\4\10[\4\xff\xff\xff\x7f", "\4\10[\0\0", "\4\10?", ''].each do |stream|
      assert_instance_of ArgumentError, exchange(frames(nil, 'write', 1) + frame(stream) + frames(nil))[1], stream.dump
    end
    assert_instance_of ArgumentError, exchange(frames(nil, 'write', -1))[1]
    assert_raises(FloatDomainError) { space.write([head], Float::NAN) }
    assert_raises(ArgumentError) { space.write([nil] * 70_000) }
  end
end

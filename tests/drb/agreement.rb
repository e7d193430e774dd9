# What Rinda and Ramie must do alike. Every test runs against each.
require_relative 'support'

RINDA = Server.rinda
Minitest.after_run { RINDA.stop }

module Calls
  def test_references_can_be_logged
    texts = ["#{space}", "#{space.write([head])}", "#{space.notify(nil, [head])}"]
    space.take([head], 0) { texts << "#{_1}" }
    assert_equal %w[TupleSpace TupleEntry NotifyTemplateEntry WaitTemplateEntry],
                 texts.map { _1[/\A#<Rinda::(\w+):0x\h{16}>\z/, 1] }
  end

  def test_write_read_and_take
    [space, proxy].each do |client|
      client.write([head, 1, 'one'])
      assert_equal [head, 1, 'one'], client.read([head, nil, nil])
      assert_equal [[head, 1, 'one']], client.read_all([head, 1, nil])
      assert_equal [head, 1, 'one'], client.take([head, nil, 'one'])
      assert_empty client.read_all([head, nil, nil])
    end
    space.write([head])
    assert_equal [head], space.move(nil, [head], nil)
  end

  def test_a_write_wakes_one_taker_and_every_reader
    started = Queue.new
    readers = Array.new(3) { Thread.new { proxy.read([head, Integer]) { started << 1 } } }
    3.times { started.pop }
    space.write([head, 7])
    assert_equal [[head, 7]] * 3, readers.map(&:value)
    takers = Array.new(4) { Thread.new { proxy.take([head, nil]) } }
    3.times { space.write([head, _1]) }
    assert_equal [0, 1, 2, 7], takers.map { _1.value[1] }.sort
  end

  def test_hash_tuples
    space.write('id' => head, 'size' => 3)
    assert_empty space.read_all({ 'id' => head })
    assert_empty space.read_all([head, 3])
    taken = proxy.take({ 'size' => 1..5, 'id' => head })
    assert_equal [['id', head], ['size', 3]], taken.to_a
    refute Hash.ruby2_keywords_hash?(taken)
    assert_raises(Rinda::InvalidHashTupleKey) { space.write({ id: 1 }) }
    assert_raises(Rinda::InvalidHashTupleKey) { space.read({ id: 1 }, 0) }
    space.write({})
    assert_same_dump({}, space.take([], 0))
  end

  def test_other_things_as_tuples
    space.write(Point.new(head, 2))
    assert_equal [head, 2], space.take(Rinda::Template.new([head, nil]), 0)
    assert_raises(NoMethodError) { space.write(nil) }
  end

  def test_faulty_calls
    assert_raises(NoMethodError) { space.frobnicate }
    assert_raises(ArgumentError) { space.write }
    assert_raises(ArgumentError) { space.read_all([], 1) }
    assert_raises(DRb::DRbConnError) { space.write(*[1] * 257) }
    assert_raises(RangeError) { DRbObject.new_with(server.uri, 2**40 + 8).alive? }
    assert_equal [true, false], %i[take to_ary].map { space.respond_to?(_1) }
    assert_equal 1, [[space.write([head])]].flatten.size
  end

  def test_timeouts
    [0, -1, true, false, 'soon', 0.01, 1r / 100].each do |sec|
      assert_raises(SpaceTest::Expired, sec.inspect) { proxy.take([head], sec) }
      assert_raises(SpaceTest::Expired, sec.inspect) { space.read([head], sec) }
    end
  end

  def test_a_failed_push_leaves_the_tuple
    space.write([head])
    port = Remote.new(push: ->(_) { raise IOError, 'no room' })
    assert_equal 'no room', assert_raises(IOError) { space.move(port, [head], 0) }.message
    assert_nil space.move(DRbObject.new(old_style_port = []), [head], 0)
    assert_equal [[head]], old_style_port
  end

  def test_an_interrupted_take_loses_nothing
    assert_raises(Timeout::Error) { Timeout.timeout(0.05) { proxy.take([head]) } }
    space.write([head])
    assert_equal [head], proxy.take([head])
  end

  def test_blocks
    handles = Queue.new
    %i[take read].each do |call|
      waiting = Thread.new { proxy.public_send(call, [head]) { handles << _1 } }
      handle = handles.pop
      assert handle.alive?
      # Rinda's read misses a cancellation that comes before it waits.
      assert_raises(Rinda::RequestCanceledError) { handle.cancel until waiting.join(0.02) }
      assert handle.canceled?
    end
    assert_raises(Rinda::RequestCanceledError) { space.take([head]) { _1.cancel } }
    space.write([head])
    assert_raises(ZeroDivisionError) { space.take([head]) { 1 / 0 } }
    assert_equal :early, space.take([head]) { break :early }
    assert_equal [head], space.take([head]) { _1.cancel }
  end

  def test_tuples_by_reference
    job = proc { 42 }
    space.write([head, job, 'text', [1, 2]])
    assert_equal [head, job, 'text', [1, 2]], proxy.take([head, job, nil, nil], 0)
    space.write({ 'id' => head, 'job' => job, 'also' => head })
    assert_equal({ 'id' => head, 'job' => job, 'also' => head },
                 space.take({ 'id' => head, 'job' => job, 'also' => nil }, 0))
    assert_raises(Rinda::InvalidHashTupleKey) { space.write({ job: job }) }
  end
end

module Entries
  def test_an_entry_shows_its_tuple
    shared = 'twice'
    entry = space.write([head, shared, [shared, 2.5]])
    assert_equal [head, shared, [shared, 2.5]], entry.value
    assert_equal [3, [shared, 2.5], shared, nil], [entry.size, entry[2], entry.fetch(-2), entry[3]]
    assert_raises(IndexError) { entry.fetch(3) }
    assert_equal Time.at(2**31 - 1), entry.expires
    entry = space.write({ 'id' => head })
    assert_equal [1, head, nil], [entry.size, entry['id'], entry['other']]
    assert_raises(KeyError) { entry.fetch('other') }
    large = [head, 'x' * 100_000]
    assert_equal large, space.write(large).value
  end

  def test_cancel
    entry = space.write([head])
    assert_equal [true, false, false], [entry.alive?, entry.canceled?, entry.expired?]
    assert_equal true, entry.cancel
    assert_equal [false, true, false], [entry.alive?, entry.canceled?, entry.expired?]
    assert_empty space.read_all([head])
    entry = space.write([head])
    space.take([head])
    assert entry.alive?
  end

  def test_lifetime_and_renew
    before = Time.now
    entry = space.write([head], 1000)
    assert_includes (before + 999.99)..(Time.now + 1000), entry.expires
    assert_equal entry.renew(2000), entry.expires
    assert_operator entry.expires, :>, before + 1999
    assert_equal Time.at(2**31 - 1), entry.renew(nil)
    entry.renew(0.01)
    eventually { space.read_all([head]).empty? }
    space.write([head], 0.01)
    eventually { space.read_all([head]).empty? }
    assert_equal Time.at(1), space.write([head], true).expires
    assert_nil space.write([head], 'soon').expires
    assert space.write([head], 0).expired?
    assert_empty space.read_all([head])
  end

  def test_a_tuple_with_no_lifetime_reaches_waiting_readers
    reader = Thread.new { space.read([head]) }
    space.write([head], 0) until reader.join(0.005)
    assert_equal [head], reader.value
  end

  def test_renewers
    watcher = space.notify('delete', [head, nil])
    answers = [0.02, 0.02, true]
    space.write([head, 1], Remote.new(renew: -> { answers.shift }))
    assert_equal ['delete', [head, 1]], watcher.pop
    assert_empty answers
    answers = [0.02]
    space.write([head, 2], Remote.new(renew: -> { answers.shift or raise 'gone' }))
    assert_equal ['delete', [head, 2]], watcher.pop
    answers = [0.02, nil]
    entry = space.write([head, 3], Remote.new(renew: -> { answers.shift }))
    eventually { entry.expires == Time.at(2**31 - 1) }
    assert_equal [head, 3], space.take([head, nil], Rinda::SimpleRenewer.new)
    answers = [0.02, 0.02]
    assert_raises(SpaceTest::Expired) { proxy.take([head], Remote.new(renew: -> { answers.shift || true })) }
    assert_empty answers
  end
end

module Watchers
  def test_events
    all, writes, some, none = [nil, 'write', /take|delete/, :write].map { space.notify(_1, [head, 1..9]) }
    space.write([head, 10])
    space.write([head, 1])
    proxy.take([head, 1])
    space.write([head, 2], 0)
    events = [['write', [head, 1]], ['take', [head, 1]], ['write', [head, 2]], ['delete', [head, 2]]]
    assert_equal events, Array.new(4) { all.pop }
    assert_equal events.values_at(0, 2), Array.new(2) { writes.pop }
    assert_equal events.values_at(1, 3), Array.new(2) { some.pop }
    none.cancel
    assert_equal ['close'], none.pop
    assert_raises(SpaceTest::Expired) { none.pop }
  end

  def test_a_watcher_expires
    space.write([head]) # Rinda sweeps only once something has been written.
    assert_equal ['close'], proxy.notify(nil, [head], 0.02).pop
  end

  def test_each
    watcher = space.notify('write', [head, nil])
    3.times { space.write([head, _1]) }
    seen = []
    watcher.each do |event, tuple|
      seen << [event, tuple]
      watcher.cancel if seen.size == 3
    end
    assert_equal [*Array.new(3) { ['write', [head, _1]] }, ['close', nil]], seen
    first, second, third = Array.new(3) { space.notify('write', [head]) }
    space.write([head])
    assert_equal ['write', [head]], first.each { |pair| break pair }
    assert first.canceled?
    assert_nil second.each { raise IOError }
    assert_raises(NotImplementedError) { third.each { raise NotImplementedError } }
  end
end

module Matching
  NOON = Time.utc(2020, 2, 29, 12, 0, 0.5r + 1r / 10**9)
  LATIN = 'é'.encode('ISO-8859-1')

  VALUES = [
    nil, true, false, 0, -0.0, 1, 1.0, 1r, Complex(1, 0), Complex(1, 2), 2.5, 5r / 2, 22r / 7, -129, 5, 2**30, -2**63,
    2**53 + 1, 2.0**53, 2**64, 2.0**64, 10**30, -10**400, Float::INFINITY, Float::NAN,
    '', 'a', 'a'.b, 'a'.encode('US-ASCII'), 'a'.encode('EUC-JP'), 'mm', "x\nab\ny", 'AB 1', 'é', '٣',
    Path.new('a'), :a, :ab, :é, [], [1], [1.0], [nil], [[1, 'a']], [Integer], Stack[1], [2, 1],
    {}, { 1 => 2 }, { 1.0 => 2 }, { 1r => 2 }, { 1 => 2.0 }, { a: 1, b: 2 }, { b: 2, a: 1 }, { 'k' => 1 }, Hash.new(5),
    NOON, NOON.getlocal('+09:00'), NOON + 1r / 10**9, NOON + 1r / 10**12, Time.utc(1800), Time.utc(1700), Time.utc(70_000),
    1..5, 1.0..5.0, 1...5, /a/, /a/i, Integer, Comparable, Point.new(1, 'a'), Point.new(1, 'a'.b), Point.new(2, 'a')
  ].freeze

  PATTERNS = [
    Object, BasicObject, Kernel, Numeric, Float, Rational, Complex, String, Symbol, Array, Hash, Enumerable, NilClass,
    TrueClass, FalseClass, Time, Range, Regexp, Class, Module, Struct, Point, Path, Stack, DRbObject,
    (2..), (...1), (nil..nil), 2.5..3.2, (5r / 2)...(22r / 7), 2**64..10**30, (-Float::INFINITY..0), 'a'..'z', :a..:b, [1]..[2],
    NOON..NOON + 1r / 10**10, (..Time.utc(1750)), (Time.utc(9999)..),
    /^ab$/, /\Aab\z/, /x.a/, /x.a/m, /a b/x, /ab \d/i, /\w/, /\d/, /[^\W\d]\s/, /\A[[:alpha:]]\z/, /\bé/, /\u{61 62}/, /\p{Arabic}/,
    /(?<letter>m)\g<letter>/, /(?<!x\n)ab/, /\\w/,
    Rinda::Template.new([Numeric]), Rinda::Template.new([Rinda::Template.new([nil, /a/])]), Rinda::Template.new({ 'k' => 0..1 })
  ].freeze

  # Rinda's own matcher says what each answer must be.
  def test_every_template_against_every_value
    VALUES.each_with_index { |value, index| space.write([head, index, value]) }
    faults = {}
    (VALUES + PATTERNS).each do |pattern|
      template = Rinda::Template.new([Marshal.load(Marshal.dump(pattern))])
      expected = VALUES.each_index.select { template.match([VALUES[_1]]) }
      found = space.read_all([head, nil, pattern]).map { _1[1] }
      wrong = (expected - found) + (found - expected)
      faults[pattern.inspect] = VALUES.values_at(*wrong) if wrong.any?
    end
    assert_empty faults
  end

  def test_references
    one, same, other = [[RAMIE.uri, 12], [RAMIE.uri.b, 12], [RAMIE.uri, 13]].map { DRbObject.new_with(*_1) }
    patterns = [same, other, DRbObject, Rinda::DRbObjectTemplate.new(/^druby/), Rinda::DRbObjectTemplate.new('x'),
                Rinda::DRbObjectTemplate.new(RAMIE.uri, 10..12), Rinda::DRbObjectTemplate.new(nil, 13)]
    assert_equal [true, false, true, true, false, true, false], patterns.map { matches?(_1, one) }
    refute matches?(Rinda::DRbObjectTemplate.new(/^druby/), 'text')
  end

  def test_encodings
    assert matches?(LATIN, LATIN.dup)
    assert matches?('', ''.encode('UTF-16LE'))
    refute matches?(LATIN, 'é')
    refute matches?(LATIN, LATIN.b)
    refute matches?('é'.b, 'é')
    refute matches?('a'.encode('UTF-16LE'), "a\0")
    assert matches?(String, LATIN)
    assert matches?(/\A.\z/, LATIN)
    assert matches?(/\A..\z/, 'é'.b)
    assert matches?(/\xff/n, "\xff".b)
    assert matches?(Regexp.new('表\d'.encode('Shift_JIS')), 'x表1'.encode('Shift_JIS'))
    assert_raises(ArgumentError) { matches?(/a/, "a\xff") }
    assert_raises(Encoding::CompatibilityError) { matches?(/é/, LATIN) }
    assert_raises(Encoding::CompatibilityError) { matches?(/a/, 'a'.encode('UTF-16LE')) }
  end

  def test_long_texts
    text = "#{'ab ' * 100_000}end"
    assert matches?(/\Aab.*end\z/, text)
    assert matches?(/x|end/, text)
    refute matches?(/\s{2}/, text)
  end

  def test_cycles
    ring = [1]
    ring << ring
    space.write([head, ring])
    back = space.take([head, Marshal.load(Marshal.dump(ring))], 0)[1]
    assert_same back, back[1]
  end
end

class RamieAgrees < SpaceTest
  include Calls, Entries, Watchers, Matching
end

class RindaAgrees < RamieAgrees
  def server = RINDA
end

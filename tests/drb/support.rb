# Servers to test against, and what all the tests share. RAMIE names the program to run.
require 'minitest/autorun'
require 'timeout'
require_relative 'classes'

Thread.report_on_exception = false
DRb.start_service('druby://127.0.0.1:0')

class Server
  PROGRAM = ENV.fetch('RAMIE', 'build/ramie')
  attr_reader :uri, :resp_port

  # Its sweep is what fires Rinda's timeouts.
  def self.rinda
    new('ruby', '-r', File.join(__dir__, 'classes'), '-e', <<~RUBY)
      GC.disable # or its entries would vanish at random
      puts DRb.start_service('druby://127.0.0.1:0', Rinda::TupleSpace.new(0.02)).uri
      $stdout.flush
      trap('TERM') { exit!(0) }
      sleep
    RUBY
  end

  def self.ramie(*options, url: 'druby://127.0.0.1:0')
    server = new(PROGRAM, 'serve', *options, url, 'ramie://127.0.0.1:0').tap(&:read_resp_port)
    return server unless block_given?
    begin
      yield server
    ensure
      server.stop
    end
  end

  def initialize(*command)
    @output = IO.popen(command)
    @uri = (@output.gets or raise "#{command.first} did not start").chomp
  end

  def read_resp_port = @resp_port = @output.gets[/\d+$/].to_i
  def port = uri[/\d+$/].to_i
  def space = DRbObject.new_with_uri(uri)
  def proxy = Rinda::TupleSpaceProxy.new(space)

  # A sanitizer's report shows in the status.
  def stop
    return if @output.closed?
    pid = @output.pid
    Process.kill('TERM', pid)
    alarm = Thread.new { Process.kill('KILL', pid) if sleep 30 }
    @output.close
    alarm.kill
    raise "the server ended with #{$?}" unless $?.success?
  end

  # One command in RESP, whose reply is not nested.
  def command(*words)
    TCPSocket.open('127.0.0.1', resp_port) do |socket|
      socket.write("*#{words.size}\r\n", *words.map { "$#{_1.bytesize}\r\n#{_1}\r\n" })
      line = socket.gets.chomp
      raise line if line.start_with?('-')
      line.match?(/\A\$\d/) ? socket.read(line[1..].to_i).force_encoding('UTF-8') : line
    end
  end
end

RAMIE = Server.ramie
Minitest.after_run { RAMIE.stop }

# An object that DRb passes by reference, with the methods given.
class Remote
  include DRbUndumped

  def initialize(**methods)
    methods.each { |name, body| define_singleton_method(name, &body) }
  end
end

class SpaceTest < Minitest::Test
  Expired = Rinda::RequestExpiredError

  def server = RAMIE
  def space = server.space
  def proxy = server.proxy

  # Whatever a test passes by reference must stay alive for it.
  def before_setup
    GC.disable
    test = Thread.current
    @alarm = Thread.new { test.raise('the test hangs') if sleep 60 }
  end

  def after_teardown
    @alarm.kill
    GC.enable
  end

  def random = @random ||= Random.new(Integer(ENV.fetch('RAMIE_SEED', 1)))

  # A first field that no other test uses.
  def head = @head ||= :"#{name}_#{object_id}"

  def matches?(template, value, on: space)
    key = :"#{head}_#{@trials = (@trials || 0) + 1}"
    on.write([key, value])
    on.read_all([key, template]).size == 1
  end

  def eventually
    sleep 0.005 until yield
    pass
  end

  def assert_same_dump(expected, actual)
    assert_equal Marshal.dump(expected), Marshal.dump(actual), "#{actual.inspect[0, 200]} differs"
  end

  # Loading changes a few things, such as the encoding of a zone's name.
  def assert_same_object(expected, actual) = assert_same_dump(Marshal.load(Marshal.dump(expected)), actual)

  def frame(stream) = [stream.bytesize].pack('N') + stream.b
  def frames(*objects) = objects.map { frame(Marshal.dump(_1)) }.join
  def request(method, *arguments) = frames(nil, method, arguments.size, *arguments, nil)
  def reply(socket) = read_frames(socket, 2)
  def read_frames(socket, count) = Array.new(count) { Marshal.load(socket.read(socket.read(4).unpack1('N'))) }

  def exchange(bytes, to: server, from: nil)
    Socket.tcp('127.0.0.1', to.port, from) do |socket|
      socket.write(bytes)
      reply(socket)
    end
  end
end

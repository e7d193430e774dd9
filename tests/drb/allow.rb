# Run by allow.test, which makes the addresses.
require_relative 'support'

class Allow < SpaceTest
  def test_only_allowed_networks_and_loopback_come_in
    ['druby://0.0.0.0:0', 'druby://*:0'].each do |url|
      Server.ramie('--allow', '192.0.2.0/29', url:) do |open|
        succeeded, error = exchange(request('write', [1]), to: open, from: '192.0.2.9')
        refute succeeded
        assert_instance_of DRb::DRbConnError, error
        assert_match(/allowed networks/, error.message)
        assert exchange(request('write', [2]), to: open, from: '192.0.2.1')[0]
        assert_equal [true, [[2]]], exchange(request('read_all', [nil]), to: open)
      end
    end
  end
end

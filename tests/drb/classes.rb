# Classes that both the tests and the stock Rinda server have loaded.
require 'rinda/tuplespace'

Point = Struct.new(:x, :y)
class Path < String; end
class Stack < Array; end

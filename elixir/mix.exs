# The package, for those who depend on this folder. The mix.exs above gives the same.
defmodule Rookery.MixProject do
  use Mix.Project

  def project do
    [
      app: :rookery,
      version: "1.1.0",
      elixir: "~> 1.14",
      description: "Runs native code beside the VM, in an OS process of its own"
    ]
  end

  def application, do: [extra_applications: [:logger], mod: {Rookery.Application, []}]
end

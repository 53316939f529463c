# A user's project. test_project.sh copies it, and gives it the address of a repository.
defmodule Shop.MixProject do
  use Mix.Project

  def project do
    [app: :shop, version: "0.1.0", deps: [{:rookery, git: System.fetch_env!("REPOSITORY")}]]
  end

  def application, do: [extra_applications: [:logger]]
end

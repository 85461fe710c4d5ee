/** A bearer token, which is kept in memory only. */
export class Login {
  #token;

  static async start() {
    const login = new Login();
    await login.renew();
    return login;
  }

  async renew() {
    const response = await fetch("/api/token", { method: "POST" });
    if (!response.ok) throw new Error("The server gave no token");
    this.#token = (await response.json()).token;
  }

  headers() {
    return { authorization: `Bearer ${this.#token}` };
  }
}

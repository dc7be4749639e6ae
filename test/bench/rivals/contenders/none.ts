export const begin = (client) => ({ client, flush: async () => {} });
